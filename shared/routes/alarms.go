package routes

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
