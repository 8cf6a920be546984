package cli

import "github.com/opence-serverless/master/shared/protocol"

// clientCommands use a master from outside, as a game does.
type clientCommands struct {
	Doctor   doctorCmd   `cmd:"" help:"Check a running master from outside, and say what to fix."`
	Check    checkCmd    `cmd:"" help:"Ask a master why a publisher's servers are or aren't listed."`
	Demo     demoCmd     `cmd:"" help:"Run a throw-away master with simulated servers."`
	Simulate simulateCmd `cmd:"" help:"Run simulated game servers against a master."`
	Browse   browseCmd   `cmd:"" help:"Fetch a master's list, verify it as the game does, and print it."`
}

// masterArgs is the two arguments that name a master, as masters.txt does.
type masterArgs struct {
	URL       string `arg:"" help:"The master's URL."`
	MasterKey string `arg:"" name:"key" help:"The master's public key."`
}

func (l masterArgs) parse() (protocol.Master, error) {
	line, err := protocol.ParseMaster(l.URL, l.MasterKey)
	if err != nil {
		return line, usageError(err.Error())
	}
	return line, nil
}
