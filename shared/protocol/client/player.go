package client

import (
	"context"

	"github.com/opence-serverless/master/shared/protocol"
)

// Netlist fetches the netlist and checks it as a game server does.
func (c *Client) Netlist(ctx context.Context) (protocol.Netlist, error) {
	large := *c
	large.MaxBytes = protocol.MaxNetlistBytes
	answer, err := large.Get(ctx, "/v1/netlist")
	if err == nil {
		err = answer.Err()
	}
	if err == nil {
		err = answer.CheckSignature(c.Master.Key)
	}
	if err != nil {
		return protocol.Netlist{}, err
	}
	return protocol.ParseNetlist(answer.Body)
}

// LinkURL returns the page at which a player links the client's key, and the code that it will show.
func (c *Client) LinkURL() (url, code string) {
	request := protocol.ToLink.Sign(c.Key, c.Master.Key.ID(), c.Now().Unix())
	return c.Master.URL + "/link?" + request.Query(), request.Code()
}

// Pass fetches a pass for the client's key, and checks its signature.
func (c *Client) Pass(ctx context.Context) (protocol.Pass, error) {
	answer, err := c.Get(ctx, "/v1/pass?"+protocol.ToGetPass.Sign(c.Key, c.Master.Key.ID(), c.Now().Unix()).Query())
	if err == nil {
		err = answer.Err()
	}
	if err != nil {
		return protocol.Pass{}, err
	}
	return protocol.VerifyPass(c.Master.Key, answer.Body)
}
