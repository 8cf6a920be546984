package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/tomlfile"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/safefile"
)

// lastRun is what serve was last started with. It is a file beside the database, and holds no secret.
type lastRun struct {
	Running   bool            `json:"running"` // still true after a crash
	Listen    string          `json:"listen"`  // with the port that it got
	File      tomlfile.Values `json:"file"`
	Variables tomlfile.Values `json:"variables"`
	Flags     tomlfile.Values `json:"flags"`
	Secrets   []config.Name   `json:"secrets"` // the names of those that its environment had
	Peers     string          `json:"peers"`   // their lines, which may have come from a file
	// CrashAlarmAt is when serve last raised the alarm about a crash.
	CrashAlarmAt time.Time `json:"crash_alarm_at,omitzero"`
}

// crashAlarmEvery keeps a serve that crashes at every start from sending an alarm every few seconds.
const crashAlarmEvery = 15 * time.Minute

func lastRunPath(s *config.Settings) string { return s.BesideDB(".serve") }

// readLastRun returns the zero lastRun if serve has never run.
func readLastRun(s *config.Settings) (run lastRun, err error) {
	text, err := os.ReadFile(lastRunPath(s))
	if errors.Is(err, os.ErrNotExist) {
		return run, nil
	}
	if err != nil {
		return run, fmt.Errorf("run this as the user that serve runs as: %w", err)
	}
	if err := json.Unmarshal(text, &run); err != nil {
		return run, fmt.Errorf("%s is damaged: delete it, or restart serve: %w", lastRunPath(s), err)
	}
	return run, nil
}

func (run lastRun) write(s *config.Settings) error {
	return safefile.Replace(lastRunPath(s), func(file *os.File) error { return json.NewEncoder(file).Encode(run) })
}

// recordRun tells other commands what serve runs with, until recordStop is called.
// It raises an alarm if the run before this one never called that.
func recordRun(s *config.Settings, from sources, log *slog.Logger) (lastRun, error) {
	dir, err := os.Getwd()
	if err != nil {
		return lastRun{}, err
	}
	run := lastRun{
		Running: true, Listen: s.Listen, Peers: s.Peering.InlinePeers(), File: withoutLocation(from.file.Values),
		Variables: withoutLocation(from.variables).InFolder(dir), Flags: withoutLocation(from.flags).InFolder(dir),
	}
	for _, name := range secretNames() {
		if s.Given(name) != "" {
			run.Secrets = append(run.Secrets, name)
		}
	}
	before, _ := readLastRun(s) // one that is damaged tells nothing, and is replaced below
	run.CrashAlarmAt = before.CrashAlarmAt
	// A serve on another port may still be running. One whose port this serve has got is not.
	crashed := before.Running && before.Listen == run.Listen
	if crashed && time.Since(run.CrashAlarmAt).Abs() > crashAlarmEvery {
		run.CrashAlarmAt = time.Now()
		log.Error(routes.Crashed.Message)
	}
	return run, run.write(s)
}

// recordAgain takes the file back from a serve that started later on this database, and has stopped.
func (run lastRun) recordAgain(s *config.Settings) error {
	newest, _ := readLastRun(s) // commands report a damaged one
	if newest.Running || newest.Listen == "" {
		return nil
	}
	return run.write(s)
}

func (run lastRun) recordStop(s *config.Settings) error {
	if newest, err := readLastRun(s); err != nil || newest.Listen != run.Listen {
		return err // another serve has started on this database since
	}
	run.Running = false
	return run.write(s)
}

// warnIfServeOverrides warns of each secret that the running serve has as a variable, and this shell doesn't.
func (e *env) warnIfServeOverrides(s *config.Settings, names ...config.Name) {
	if e.stack != "" {
		return
	}
	run, _ := readLastRun(s) // loading the settings has reported any fault
	for _, name := range names {
		if run.Running && slices.Contains(run.Secrets, name) && s.Given(name) == "" {
			e.warnf("serve runs with the variable %s, and so doesn't use the stored secret: restart it without that variable",
				name.Variable())
		}
	}
}
