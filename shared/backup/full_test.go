//go:build full

package backup_test

import "testing"

func TestTenThousandPublishersMoveWhole(t *testing.T) { moveMany(t, 10_000) }
