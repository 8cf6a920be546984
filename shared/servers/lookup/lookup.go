// Package lookup turns the names that admins type into ids, and the ids in the audit trail into names.
package lookup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// Names looks up one master's publishers, servers and applications.
//
// An id stands for itself and costs no read, so nobody can take another's id as a name to draw a decision onto
// themselves. A name must be whole, in any case, and fit exactly one: otherwise the error lists the candidates.
type Names struct {
	store        store.Store
	registry     *registry.Registry
	applications *applications.Applications
	servers      *servers.Servers
}

// New returns the names in s.
func New(s store.Store, r *registry.Registry, apps *applications.Applications, all *servers.Servers) *Names {
	return &Names{store: s, registry: r, applications: apps, servers: all}
}

// Publisher returns the id of the publisher that an admin has typed.
func (n *Names) Publisher(ctx context.Context, typed string) (protocol.PublisherID, error) {
	return resolve("publisher", typed, func() (all []candidate[protocol.PublisherID], err error) {
		wanted := fold(typed)
		publishers, err := n.registry.PublishersWhere(ctx, func(_ protocol.PublisherID, name string) bool {
			return strings.Contains(fold(name), wanted)
		})
		for _, p := range publishers {
			all = append(all, candidate[protocol.PublisherID]{p.ID, p.Name, string(n.registry.Standing(p).Status)})
		}
		return all, err
	})
}

// OptionalPublisher is Publisher, but gives "" for "".
func (n *Names) OptionalPublisher(ctx context.Context, typed string) (protocol.PublisherID, error) {
	if typed == "" {
		return "", nil
	}
	return n.Publisher(ctx, typed)
}

// Application returns the id of the application that an admin has typed. A name finds only a pending one.
func (n *Names) Application(ctx context.Context, typed string) (protocol.ApplicationID, error) {
	return resolve("application", typed, func() (all []candidate[protocol.ApplicationID], err error) {
		found, err := n.applications.All(ctx)
		for _, a := range found {
			if a.Status == protocol.Pending {
				all = append(all, candidate[protocol.ApplicationID]{a.ID, a.Name, "key " + string(a.PublicKey.ID())})
			}
		}
		return all, err
	})
}

// ServerID returns the id of the server that an admin has typed.
func (n *Names) ServerID(ctx context.Context, typed string) (protocol.ServerID, error) {
	return resolve("server", typed, func() (all []candidate[protocol.ServerID], err error) {
		records, err := n.servers.All(ctx, "")
		if err != nil {
			return nil, err
		}
		publishers := servers.Publishers{}
		err = n.servers.ReadPublishers(ctx, records, publishers)
		for _, s := range records {
			detail := fmt.Sprintf("instance %s of %s", s.Instance, publishers[s.Publisher].Name)
			all = append(all, candidate[protocol.ServerID]{s.ID, s.Game.Name, detail})
		}
		return all, err
	})
}

// OptionalServerID is ServerID, but gives "" for "".
func (n *Names) OptionalServerID(ctx context.Context, typed string) (protocol.ServerID, error) {
	if typed == "" {
		return "", nil
	}
	return n.ServerID(ctx, typed)
}

// Server is ServerID for a server that must have a record or a flag.
func (n *Names) Server(ctx context.Context, typed string) (servers.Ref, error) {
	id, err := n.ServerID(ctx, typed)
	if err != nil {
		return servers.Ref{}, err
	}
	return n.servers.Find(ctx, id)
}

type identifier interface {
	~string
	Valid() bool
}

type candidate[ID identifier] struct {
	id           ID
	name, detail string
}

func fold(name string) string { return strings.ToLower(audit.PlainText(name)) }

func resolve[ID identifier](kind, typed string, load func() ([]candidate[ID], error)) (ID, error) {
	wanted := fold(typed)
	if ID(wanted).Valid() {
		return ID(wanted), nil
	}
	all, err := load()
	if err != nil {
		return "", err
	}
	var whole, partial []candidate[ID]
	for _, c := range all {
		switch name := fold(c.name); {
		case wanted == "":
		case name == wanted:
			whole = append(whole, c)
		case strings.Contains(name, wanted):
			partial = append(partial, c)
		}
	}
	shown := protocol.Sanitize(typed, 40)
	switch {
	case len(whole) == 1:
		return whole[0].id, nil
	case len(whole) > 1:
		return "", protocol.Refuse(protocol.CodeConflict, "%d %ss are named %q. Give the id of one:%s",
			len(whole), kind, shown, describe(whole))
	case len(partial) > 0:
		return "", protocol.Refuse(protocol.CodeNotFound, "there is no %s %q. These have it in their name:%s",
			kind, shown, describe(partial))
	}
	return "", protocol.Refuse(protocol.CodeNotFound, "there is no %s %q", kind, shown)
}

// describe lists candidates, each on a new line.
func describe[ID identifier](candidates []candidate[ID]) string {
	const most = 8 // so that the list fits a message in Discord
	slices.SortStableFunc(candidates, func(a, b candidate[ID]) int { return strings.Compare(fold(a.name), fold(b.name)) })
	var list strings.Builder
	for _, c := range candidates[:min(len(candidates), most)] {
		fmt.Fprintf(&list, "\n  %s  %q", c.id, c.name)
		if c.detail != "" {
			fmt.Fprintf(&list, " (%s)", c.detail)
		}
	}
	if len(candidates) > most {
		fmt.Fprintf(&list, "\n  and %d more", len(candidates)-most)
	}
	return list.String()
}
