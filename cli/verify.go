package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
)

type verifyCmd struct {
	File string `arg:"" help:"A game's record, as /v1/games/{id} gives it."`
	Key  string `arg:"" help:"The master's public key, as masters.txt has it."`
}

func (verifyCmd) Help() string {
	return "It needs no settings and no network. It exits 1 unless that master signed the record.\n\n" +
		examples("opence-master verify game.json ed25519:3d40...")
}

func (c *verifyCmd) Run(out *output) error {
	key, err := protocol.ParsePublicKey(c.Key)
	if err != nil {
		return usageError("KEY is refused: " + err.Error())
	}
	file, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, protocol.MaxBody+1))
	if err != nil {
		return err
	}
	if len(data) > protocol.MaxBody {
		return fmt.Errorf("%s is over %d bytes, which is too large to be a game's record", c.File, protocol.MaxBody)
	}
	record, err := stats.VerifyGame(key, bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	g := record.Game
	out.printf("verified: signed by %s, key id %s", record.MasterName, record.MasterKey)
	out.printf("server:   %s (%s), of %s", g.ServerName, g.Server, g.Publisher.Name)
	out.printf("game:     %s on %s", g.Gametype, g.Map)
	out.printf("time:     %s to %s, accurate to a minute", formatTime(g.Start), formatTime(g.End))
	out.printf("players:  %.1f on average, %d at most", g.Players, g.PeakPlayers)
	out.printf("%s", record.Attests)
	if g.Interrupted {
		out.printf("The master stopped recording then, so the game may have gone on.")
	}
	if g.Simulated {
		out.printf("This game is simulated: nobody played it.")
	}
	return nil
}
