package routes

// Alarm is a problem that a function reports by logging Message as an error.
// On AWS, that line sends the operator an e-mail. A function whose job is not
// scheduled has no alarms, since each is billed.
type Alarm struct {
	Name    string
	Message string
}

// The alarms that the table's rows name.
var (
	// FailingPeer is raised at each run for a peer whose every fetch has failed for an hour.
	FailingPeer = Alarm{"failing-peer", "a peer has been failing for an hour"}
	// StuckNetlist is raised while a build is held or too large, or a source has long been failing.
	StuckNetlist = Alarm{"stuck-netlist", "the netlist needs an admin"}
	// StuckNotices is raised for a notice that has failed for a quarter of an hour.
	StuckNotices = Alarm{"stuck-notices", "notices are not reaching Discord"}
	// SilentProber and StalledJob are raised when the pulses of the probers, or of a job, go stale.
	SilentProber = Alarm{"silent-prober", "no prober is working"}
	StalledJob   = Alarm{"stalled-job", "a scheduled job has stalled"}
)

// The alarms that belong to no row of the table.
var (
	// Errors is raised by any error in the log that is not another alarm's.
	Errors = Alarm{Name: "errors", Message: "a request or a job failed"}
	// UpkeepNotRunning is raised when upkeep has missed three runs.
	UpkeepNotRunning = Alarm{
		Name: "upkeep-not-running", Message: "upkeep has stopped, so nothing watches the prober or the other jobs",
	}
	// BadCertificate, FailingBackup and Crashed are raised only under serve.
	BadCertificate = Alarm{Name: "bad-certificate", Message: "the HTTPS certificate is missing, or is not being renewed"}
	FailingBackup  = Alarm{Name: "failing-backup", Message: "there is no good backup of today"}
	Crashed        = Alarm{Name: "crashed", Message: "the master is back after a crash, a kill or a power cut"}
)
