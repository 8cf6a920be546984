package pages

import (
	"maps"
	"slices"
	"strconv"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/list"
)

// searchForm is the form above the list.
type searchForm struct {
	MaxSearch  int
	Menus      []menu
	Conditions []option
}

type menu struct {
	Name, Label string
	Options     []option
}

func newMenu(name, label, chosen string, options []option) menu {
	for i := range options {
		options[i].Chosen = options[i].Value == chosen
	}
	return menu{Name: name, Label: label, Options: options}
}

// newSearchForm offers the choices in which the listed games differ, and those that
// q has made: the form must not drop a choice whose last game has just ended.
func newSearchForm(entries []protocol.Entry, q query) searchForm {
	regions, versions, hosts := map[string]bool{q.Region: true}, map[uint16]bool{}, map[bool]bool{}
	for i := range entries {
		e := &entries[i]
		regions[e.Region], versions[e.NetworkVersion], hosts[e.Dedicated] = true, true, true
	}
	f := searchForm{MaxSearch: list.MaxSearch}
	f.Menus = append(f.Menus,
		newMenu("region", "Region", q.Region, regionOptions(regions)),
		newMenu("type", "Game type", q.Type, typeOptions()))
	if len(hosts) > 1 || q.Dedicated.Set {
		options := []option{{Label: "Any"}, {Value: "1", Label: "Dedicated"}, {Value: "0", Label: "A player"}}
		f.Menus = append(f.Menus, newMenu("dedicated", "Host", q.dedicated(), options))
	}
	if q.NetworkVersion.Set {
		versions[q.NetworkVersion.Value] = true
	}
	if len(versions) > 1 || q.NetworkVersion.Set {
		f.Menus = append(f.Menus, newMenu("network_version", "Version", q.version(), versionOptions(versions)))
	}
	f.Menus = append(f.Menus, newMenu("sort", "Sort by", q.Order.String(), orderOptions(q.Order)))
	for _, c := range conditions {
		f.Conditions = append(f.Conditions, option{Value: c.Value, Label: c.Label, Chosen: slices.Contains(q.Show, c.Value)})
	}
	return f
}

func regionOptions(regions map[string]bool) []option {
	options := []option{{Label: "Any"}}
	for _, region := range slices.Sorted(maps.Keys(regions)) {
		if region != "" {
			options = append(options, option{Value: region, Label: region})
		}
	}
	return options
}

func typeOptions() []option {
	options := []option{{Label: "Any"}}
	for _, engine := range protocol.Engines {
		options = append(options, option{Value: engine.Name, Label: engine.Title})
	}
	return options
}

func versionOptions(versions map[uint16]bool) []option {
	options := []option{{Label: "Any"}}
	for _, version := range slices.Backward(slices.Sorted(maps.Keys(versions))) {
		text := strconv.Itoa(int(version))
		options = append(options, option{Value: text, Label: text})
	}
	return options
}

func orderOptions(chosen order) (options []option) {
	for column := range columns {
		for _, o := range []order{{column: column}, {column: column, reversed: true}} {
			if !o.reversed || o == chosen {
				options = append(options, option{Value: o.String(), Label: o.label()})
			}
		}
	}
	return options
}
