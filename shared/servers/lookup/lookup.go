// Package lookup turns the names that admins type into ids, and the ids in the audit trail into names.
package lookup

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
		publishers, err := n.publishersLike(ctx, typed)
		for _, p := range publishers {
			all = append(all, candidate[protocol.PublisherID]{p.ID, p.Name, string(n.registry.Standing(p).Status)})
		}
		return all, err
	})
}

// publishersLike returns all the publishers of a name, or if there is none, those that may have been meant.
func (n *Names) publishersLike(ctx context.Context, name string) ([]registry.Publisher, error) {
	const mostCandidates = 50
	directory, err := n.registry.Directory(ctx)
	if err != nil {
		return nil, err
	}
	named, err := directory.Named(ctx, name)
	if err != nil || len(named) > 0 {
		return named, err
	}
	return directory.Candidates(ctx, "", name, mostCandidates)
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
		pending, err := n.applications.Pending(ctx)
		for _, a := range pending {
			all = append(all, candidate[protocol.ApplicationID]{a.ID, a.Name, "key " + string(a.PublicKey.ID())})
		}
		return all, err
	})
}

// ServerID returns the id of the server that an admin has typed. If no record has that name, the history's names count.
func (n *Names) ServerID(ctx context.Context, typed string) (protocol.ServerID, error) {
	return resolve("server", typed, func() (all []candidate[protocol.ServerID], err error) {
		records, err := n.serversLike(ctx, registry.FoldName(typed))
		if err != nil {
			return nil, err
		}
		publishers := servers.Publishers{}
		err = n.servers.ReadPublishers(ctx, records, publishers)
		for _, s := range records {
			detail := fmt.Sprintf("instance %s of %s", s.Instance, publishers[s.Publisher].Name)
			if s.IsCloseMarker() {
				detail = "in the history of " + publishers[s.Publisher].Name
			}
			all = append(all, candidate[protocol.ServerID]{s.ID, s.Game.Name, detail})
		}
		return all, err
	})
}

// serversLike returns the servers that have a folded text in their name.
func (n *Names) serversLike(ctx context.Context, text string) ([]servers.Server, error) {
	found, err := n.servers.All(ctx, "")
	found = slices.DeleteFunc(found, func(s servers.Server) bool {
		return s.IsCloseMarker() || !strings.Contains(registry.FoldName(s.Game.Name), text)
	})
	if err != nil || slices.ContainsFunc(found, func(s servers.Server) bool { return registry.FoldName(s.Game.Name) == text }) {
		return found, err
	}
	taken := map[protocol.ServerID]bool{}
	for i := range found {
		taken[found[i].ID] = true
	}
	past, err := n.servers.Past(ctx)
	for _, s := range past {
		if !taken[s.ID] && strings.Contains(registry.FoldName(s.Name), text) {
			found, taken[s.ID] = append(found, s.AsRecord()), true
		}
	}
	return found, err
}

// OptionalServerID is ServerID, but gives "" for "".
func (n *Names) OptionalServerID(ctx context.Context, typed string) (protocol.ServerID, error) {
	if typed == "" {
		return "", nil
	}
	return n.ServerID(ctx, typed)
}

// Server is ServerID for a server that must have a record, a flag or a history.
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

func resolve[ID identifier](kind, typed string, load func() ([]candidate[ID], error)) (ID, error) {
	wanted := registry.FoldName(typed)
	if ID(wanted).Valid() {
		return ID(wanted), nil
	}
	all, err := load()
	if err != nil {
		return "", err
	}
	var whole, partial []candidate[ID]
	for _, c := range all {
		switch name := registry.FoldName(c.name); {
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
	slices.SortStableFunc(candidates, func(a, b candidate[ID]) int {
		return strings.Compare(registry.FoldName(a.name), registry.FoldName(b.name))
	})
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
