package cli_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

func TestCommandsSayThatServesVariableOverridesAStoredSecret(t *testing.T) {
	const warning = "the variable MASTER_PROBER_KEY"
	f := initFolder(t)
	f.with("MASTER_PROBER_KEY=" + strings.Repeat("v", 40)).serve()
	if said := f.setSecret("PROBER_KEY", strings.Repeat("s", 40)); !strings.Contains(said, warning) {
		t.Errorf("secret set said %q", said)
	}
	f.run(t, 0, warning, "pack", f.path("pack.zip"))
	f.run(t, 0, warning, "secret", "remove", "PROBER_KEY")
}

func TestARemovedSecretStaysRemovedAfterAMove(t *testing.T) {
	f, moved := initFolder(t), newFolder(t)
	f.setSecret("PROBER_KEY", strings.Repeat("s", 40))
	f.run(t, 0, `1 secret\b`, "pack", f.path("old.zip"))
	f.run(t, 0, ``, "secret", "remove", "PROBER_KEY")
	f.run(t, 0, `0 secrets`, "pack", f.path("new.zip"))
	moved.run(t, 0, ``, "restore", f.path("new.zip"))
	moved.run(t, 0, `PROBER_KEY was not restored`, "restore", f.path("old.zip"))
	moved.run(t, 0, `PROBER_KEY +no`, "secret", "list")
}

func TestCommandsKeepToThePeersThatServeRead(t *testing.T) {
	f, peer := initFolder(t), protocol.GenerateKey().Public()
	f.write("peers.txt", "http://127.0.0.1:1 "+peer.String())
	f = f.with("MASTER_PEERS=" + f.path("peers.txt"))
	f.serve()
	f.write("peers.txt", "http://127.0.0.1:2 "+protocol.GenerateKey().Public().String())
	f.run(t, 0, `(?s)changes to .*peers.txt.*restart it.*`+string(peer.ID()), "peers")
}

func TestHealthFailsWhenAnotherMasterHasThePort(t *testing.T) {
	url, _ := initFolder(t).serve()
	initFolder(t).with("MASTER_LISTEN="+strings.TrimPrefix(url, "http://")).run(t, 1, `another master`, "health")
}

func TestAnotherMastersBackupsAreNoSignOfALostDatabase(t *testing.T) {
	f := initFolder(t)
	if err := os.Mkdir(f.path("master.db.backups"), 0o700); err != nil {
		t.Fatal(err)
	}
	f.write("master.db.backups/master-0123456789abcdef-2027-01-01.zip", "another's backup")
	f.with("MASTER_DB="+f.path("absent.db"), "MASTER_BACKUP_DIR="+f.path("master.db.backups")).
		run(t, 2, `where there is no master`, "list-publishers")
}

func TestCommandsReturnToTheFirstServeWhenASecondOneStops(t *testing.T) {
	f := initFolder(t)
	url, stopFirst := f.serve("--default-quota=10")
	_, stopSecond := f.serve("--default-quota=12")
	stopSecond()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if strings.HasPrefix(f.run(t, 0, `^http\S+`, "login"), url+"/") {
			break
		}
	}
	f.approves("10")
	stopFirst()
	f.approves("4")
}
