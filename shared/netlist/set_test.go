package netlist

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
)

// The model is a flag for each of the first and last addresses, and one for all that lie between.
const (
	edge  = 24
	cells = 2*edge + 1
)

type model [cells]bool

func cell(i int) protocol.Range {
	switch {
	case i < edge:
		return protocol.Range{First: protocol.IPv4(i), Last: protocol.IPv4(i)}
	case i == edge:
		return protocol.Range{First: edge, Last: math.MaxUint32 - edge}
	}
	a := protocol.IPv4(math.MaxUint32 - (cells - 1 - i))
	return protocol.Range{First: a, Last: a}
}

func randomRanges(random *rand.Rand) (ranges []protocol.Range, m model) {
	for range random.IntN(10) {
		first := random.IntN(cells)
		last := min(first+random.IntN(1+random.IntN(cells))/(1+random.IntN(4)), cells-1)
		ranges = append(ranges, protocol.Range{First: cell(first).First, Last: cell(last).Last})
		for i := first; i <= last; i++ {
			m[i] = true
		}
	}
	return ranges, m
}

func (m model) ranges() (ranges set) {
	for i, in := range m {
		switch {
		case in && i > 0 && m[i-1]:
			ranges[len(ranges)-1].Last = cell(i).Last
		case in:
			ranges = append(ranges, cell(i))
		}
	}
	return ranges
}

func TestRangeArithmeticAgreesWithAModelAtBothEndsOfTheAddresses(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var keptFirst, keptLast, cutFirst, cutLast bool
	for range 20_000 {
		blocked, want := randomRanges(random)
		allowed, holes := randomRanges(random)
		all := union(slices.Clone(blocked))
		if !slices.Equal(all, want.ranges()) {
			t.Fatalf("the union of %v is %v", blocked, all)
		}
		cutFirst, cutLast = cutFirst || want[0] && holes[0], cutLast || want[cells-1] && holes[cells-1]
		got := all.minus(union(slices.Clone(allowed)))
		var size int64
		for i := range want {
			want[i] = want[i] && !holes[i]
			if want[i] {
				size += int64(cell(i).Last-cell(i).First) + 1
			}
			if got.contains(cell(i).First) != want[i] || got.contains(cell(i).Last) != want[i] {
				t.Fatalf("%v is wrong about %v", got, cell(i))
			}
		}
		if !slices.Equal(got, want.ranges()) || got.size() != size {
			t.Fatalf("%v less %v is %v, of size %d", blocked, allowed, got, got.size())
		}
		keptFirst, keptLast = keptFirst || got.contains(0), keptLast || got.contains(math.MaxUint32)
	}
	if !keptFirst || !keptLast || !cutFirst || !cutLast {
		t.Error("the draws never both kept and cut 0.0.0.0 and 255.255.255.255")
	}
}

func TestEntriesInAnyOrderSurvivePacking(t *testing.T) {
	entries := []entry{
		{protocol.Range{First: math.MaxUint32, Last: math.MaxUint32}, math.MaxUint32},
		{protocol.Range{First: 0, Last: math.MaxUint32}, 0},
		{protocol.Range{First: 7, Last: 9}, 13335},
		{protocol.Range{}, 1},
	}
	if got, err := unpack(pack(entries)); err != nil || !slices.Equal(got, entries) {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add([]byte{1, 2, 3})
	f.Add([]byte{1, 0x80})
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _ := unpack(data)
		if again, err := unpack(pack(entries)); err != nil || !slices.Equal(again, entries) {
			t.Errorf("%v became %v, %v", entries, again, err)
		}
	})
}
