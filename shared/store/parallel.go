package store

import (
	"runtime"
	"sync"
)

// InParallel calls work with each number below count, and shares a long run among the cores.
// It is for decoding, which is most of what it costs to read many items.
func InParallel(count int, work func(i int)) {
	const shortestShare = 200
	shares := max(1, min(runtime.GOMAXPROCS(0), count/shortestShare))
	run := func(share int) {
		for i := share * count / shares; i < (share+1)*count/shares; i++ {
			work(i)
		}
	}
	var others sync.WaitGroup
	for share := 1; share < shares; share++ {
		others.Go(func() { run(share) })
	}
	run(0)
	others.Wait()
}
