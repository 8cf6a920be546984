//go:build full

package rehearsal

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/tools"
)

// emulatorPool runs one function. An emulator takes one event at a time so, as
// Lambda does, it starts another when all are busy.
type emulatorPool struct {
	t         testing.TB
	dir, main string
	environ   []string
	// background is the asynchronous calls, which must end before an emulator is stopped.
	background sync.WaitGroup

	mu      sync.Mutex
	started []*blackbox.Process
	idle    []string // their addresses
}

// invoke returns the function's answer to an event, or its failure.
func (e *emulatorPool) invoke(ctx context.Context, event []byte) ([]byte, error) {
	address := e.acquire()
	defer e.release(address)
	url := "http://" + address + "/2015-03-31/functions/function/invocations"
	// A function keeps running after its caller has gone.
	r, err := http.NewRequestWithContext(context.WithoutCancel(ctx), http.MethodPost, url, bytes.NewReader(event))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	var failure struct{ ErrorType string }
	if response.StatusCode != http.StatusOK || json.Unmarshal(answer, &failure) != nil || failure.ErrorType != "" {
		return nil, fmt.Errorf("the function failed: %s %s", response.Status, answer)
	}
	return answer, nil
}

func (e *emulatorPool) acquire() string {
	e.mu.Lock()
	if last := len(e.idle) - 1; last >= 0 {
		defer e.mu.Unlock()
		address := e.idle[last]
		e.idle = e.idle[:last]
		return address
	}
	e.mu.Unlock()
	return e.start()
}

func (e *emulatorPool) release(address string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.idle = append(e.idle, address)
}

func (e *emulatorPool) start() string {
	emulator, binary := tools.Find(e.t, "aws-lambda-rie"), blackbox.Build(e.t, e.main)
	// Without both addresses it listens on every interface.
	address, runtimeAPI := e.freeAddress(), e.freeAddress()
	process := blackbox.Start(cleanupAfter{e.t, &e.background}, e.dir, e.environ, emulator,
		"--log-level", "error", "--runtime-interface-emulator-address", address, "--runtime-api-address", runtimeAPI, binary)
	e.mu.Lock()
	e.started = append(e.started, process)
	e.mu.Unlock()
	blackbox.Eventually(e.t, "the emulator of "+e.main+" listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

// cleanupAfter is a test whose cleanups first wait for a group.
type cleanupAfter struct {
	testing.TB
	group *sync.WaitGroup
}

func (t cleanupAfter) Cleanup(clean func()) {
	t.TB.Cleanup(func() {
		t.group.Wait()
		clean()
	})
}

// The emulator can't say which port it got, so it must be given one. These are
// below the range that the system hands out, where nothing else will take them.
const firstPort, ports = 20000, 10000

var nextPort atomic.Int64

func init() { nextPort.Store(rand.Int64N(ports)) }

func (e *emulatorPool) freeAddress() string {
	for range ports {
		address := fmt.Sprint("127.0.0.1:", firstPort+nextPort.Add(1)%ports)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
	e.t.Fatal("no port is free")
	return ""
}

func (e *emulatorPool) output() (all string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, process := range e.started {
		all += process.Output()
	}
	return all
}
