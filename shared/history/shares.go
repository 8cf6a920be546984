package history

import (
	"cmp"
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
)

// maxNamedShares bounds each list of shares in an answer.
const maxNamedShares = 50

// sharesOf divides up a window's play. owner is the publisher whose figures they are, if they are one's.
func (v *view) sharesOf(figures *series, w stats.Window, owner protocol.PublisherID) stats.Shares {
	from := startOf(aDay, w.From)
	list := func(of aspect) []stats.Share {
		minutes, total := map[string]int64{}, int64(0)
		for i, _ := figures.search(from); i < len(figures.Days); i++ {
			for _, s := range figures.Days[i].Shares {
				if s.Aspect == of {
					minutes[s.Name] += int64(s.PlayerMinutes)
					total += int64(s.PlayerMinutes)
				}
			}
		}
		isText := of == byMap || of == byRegion
		var names []string
		for name := range minutes {
			if name != "" && (!isText || v.rules.Match(name, owner) == nil) {
				names = append(names, name)
			}
		}
		slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(minutes[b], minutes[a]), cmp.Compare(a, b)) })
		shares, rest := []stats.Share{}, total
		add := func(name string, played int64) {
			shares = append(shares, stats.Share{Name: name, PlayerHours: ratio(played, 60), Share: ratio(played, total)})
			rest -= played
		}
		for _, name := range names[:min(len(names), maxNamedShares)] {
			add(name, minutes[name])
		}
		if rest > 0 {
			add("", rest)
		}
		return shares
	}
	return stats.Shares{
		From: from, Maps: list(byMap), GameTypes: list(byGameType), Regions: list(byRegion),
		NetworkVersions: list(byNetworkVersion),
	}
}
