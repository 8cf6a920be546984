package pages

import (
	"context"
	"strings"

	"github.com/opence-serverless/master/shared/config"
)

// builtIn is the line of the master that the game uses while masters.txt names none.
const builtIn = "https://master.opencommunityedition.com ed25519:89f4eda71229f11f3538679f49ef7fb0c2b407b380093f7f4fe02105b92225aa"

// setup is what someone needs to add this master to their game.
type setup struct {
	Line    string
	BuiltIn string // empty if this master is the built-in one
	Local   bool   // the line works only on the master's own machine
}

// setup never reads the request's Host, which on AWS is the function's and elsewhere is the caller's to choose.
func (h *handler) setup(ctx context.Context) (setup, error) {
	line, err := h.identity.Line(ctx)
	if err != nil {
		return setup{}, err
	}
	s := setup{Line: line.String(), Local: config.LoopbackURL(line.URL)}
	if !strings.HasSuffix(builtIn, line.Key.String()) {
		s.BuiltIn = builtIn
	}
	return s, nil
}
