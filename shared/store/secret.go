package store

import (
	"context"
	"crypto/rand"
)

// Secret returns the random text at key, and creates it if there is none.
func Secret(ctx context.Context, s Store, key Key) (secret string, err error) {
	// A damaged secret can check nothing, so a new one takes its place.
	err = Update(Mending(ctx), s, key, func(record Record[string]) ([]Write, error) {
		secret = record.Value
		if record.Exists() {
			return nil, nil
		}
		secret = rand.Text()
		record.Value = secret
		return []Write{record.Put()}, nil
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}
