package store

import (
	"bytes"
	"context"
	"slices"
)

// LoadContaining reads all of a kind, but decodes only the items whose stored bytes hold one of the texts.
// That saves most of the time of a search which nothing indexes.
func LoadContaining[T any](ctx context.Context, s Store, kind Kind, texts ...string) ([]Record[T], error) {
	var items []Item
	for it, err := range Each(ctx, s, Query{Kind: kind}) {
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(it.Data, []byte(text)) }) {
			items = append(items, it)
		}
	}
	return DecodeAll[T](ctx, items)
}
