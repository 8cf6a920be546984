package cli_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/opence-serverless/master/cli"
)

// terminalThatSays returns a pseudo-terminal at which a line has been typed.
func terminalThatSays(t *testing.T, line string) *os.File {
	t.Helper()
	open := func(path string) *os.File {
		file, err := os.OpenFile(path, os.O_RDWR|syscall.O_NOCTTY, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	keyboard := open("/dev/ptmx")
	var number uint32 // 0 unlocks the terminal, and then it receives the terminal's number
	for _, request := range []uintptr{syscall.TIOCSPTLCK, syscall.TIOCGPTN} {
		_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, keyboard.Fd(), request, uintptr(unsafe.Pointer(&number)))
		if errno != 0 {
			t.Fatal(errno)
		}
	}
	terminal := open(fmt.Sprint("/dev/pts/", number))
	if _, err := fmt.Fprintln(keyboard, line); err != nil {
		t.Fatal(err)
	}
	return terminal
}

func TestRevokeAsksFirstOnATerminal(t *testing.T) {
	m := newLocalMaster(t, "MASTER_REQUIRE_PROOF=false")
	id := m.enrol(t, "Gulch Club")
	key := m.run(t, 0, `key ([0-9a-f]{16})`, "audit", "apply")
	revoke := func(subject, answer string, want int) {
		var output strings.Builder
		got := cli.Main(t.Context(), []string{"revoke", subject}, m, terminalThatSays(t, answer), &output, &output)
		if got != want || !strings.Contains(output.String(), `"Gulch Club" (`+id+`) for good?`) {
			t.Errorf("answering %q exited %d with %q", answer, got, output.String())
		}
	}
	revoke(id, "", 1)
	revoke(key, "n", 1)
	m.run(t, 0, "no decisions", "audit", "revoke")
	revoke(id, "y", 0)
	m.run(t, 0, id+" +revoked", "list-publishers")
}
