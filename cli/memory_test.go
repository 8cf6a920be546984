package cli

import "testing"

func TestOnlyASmallHeapIsAllowedMuchLessGarbageThanGosDefault(t *testing.T) {
	for liveMB, want := range map[int64]int{0: 100, 5: 100, 10: 50, 20: 25, 30: 50, 150: 90} {
		if got := gcPercent(liveMB << 20); got != want {
			t.Errorf("%d MB of live data: got %d%%, want %d%%", liveMB, got, want)
		}
	}
}
