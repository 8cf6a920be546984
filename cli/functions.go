package cli

import (
	"github.com/opence-serverless/master/functions/admin"
	"github.com/opence-serverless/master/functions/discord"
	"github.com/opence-serverless/master/functions/history"
	"github.com/opence-serverless/master/functions/keys"
	"github.com/opence-serverless/master/functions/links"
	"github.com/opence-serverless/master/functions/list"
	"github.com/opence-serverless/master/functions/me"
	"github.com/opence-serverless/master/functions/netlist"
	"github.com/opence-serverless/master/functions/notify"
	"github.com/opence-serverless/master/functions/pages"
	"github.com/opence-serverless/master/functions/peersync"
	"github.com/opence-serverless/master/functions/probes"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/functions/standby"
	"github.com/opence-serverless/master/functions/stats"
	"github.com/opence-serverless/master/functions/upkeep"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/routes"
)

// FunctionOf returns the code of a row of the route table.
func FunctionOf(row routes.Function) func(*master.Master) master.Function { return functions[row.Name] }

// functions holds the code of each row of the route table.
var functions = map[string]func(*master.Master) master.Function{
	"publish":  publish.New,
	"list":     list.New,
	"me":       me.New,
	"keys":     keys.New,
	"peersync": peersync.New,
	"discord":  discord.New,
	"notify":   notify.New,
	"admin":    admin.New,
	"pages":    pages.New,
	"probes":   probes.New,
	"netlist":  netlist.New,
	"links":    links.New,
	"standby":  standby.New,
	"stats":    stats.New,
	"history":  history.New,
	"upkeep":   upkeep.New,
}
