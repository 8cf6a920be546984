package mastertest

import (
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
)

// LinkURL returns the page that a player's game opens to link its key, and the code that both will show.
func LinkURL(game *client.Client) (url, code string) {
	request := protocol.ToLink.Sign(game.Key, game.Master.Key.ID(), game.Now().Unix())
	return game.Master.URL + "/link?" + request.Query(), request.Code()
}
