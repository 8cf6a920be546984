package routes

// Alarm is a problem that a function reports by logging Message as an error.
// On AWS, that line sends the operator an e-mail. A function whose job is not
// scheduled has no alarms, since each is billed.
type Alarm struct {
	Name    string
	Message string
}

// The alarms.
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
