package deploy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/protocol"
)

// ensureKey stores the master's key and its public key in the account, if they are missing.
// It never replaces either, because players have pinned them.
func (d *Deployment) ensureKey(ctx context.Context) (none protocol.PublicKey, _ error) {
	vault := d.vault()
	stored, err := vault.Get(ctx, config.Key)
	if err != nil {
		return none, err
	}
	pinned, err := vault.Get(ctx, config.PublicKey)
	if err != nil {
		return none, err
	}
	key, err := d.chooseKey(stored, pinned)
	if err != nil {
		return none, err
	}
	if pinned != "" && pinned != key.Public().String() {
		return none, fmt.Errorf("players know this master as %s, but the key that was found is %s: put the right key in %s",
			pinned, key.Public(), d.KeyFile)
	}
	// The file exists by now, so a run that stops here is finished by the next.
	if stored == "" {
		if err := vault.Put(ctx, config.Key, key.KeyFile()); err != nil {
			return none, err
		}
		d.printLine("Stored the master's key. Back up %s now, away from this machine: "+
			"every player's masters.txt depends on the key, and it can't be made again.", d.KeyFile)
	}
	if pinned == "" {
		err = vault.Put(ctx, config.PublicKey, key.Public().String())
	}
	return key.Public(), err
}

// chooseKey returns the stored key, or else the file's, or else a new one.
func (d *Deployment) chooseKey(stored, pinned string) (protocol.SecretKey, error) {
	parameter := d.File.Name.Parameter(config.Key)
	onFile, err := config.ReadKeyFile(d.KeyFile)
	hasFile := err == nil
	switch {
	case !hasFile && !errors.Is(err, os.ErrNotExist):
		return onFile, err
	case stored != "":
		key, err := protocol.ParseKeyFile(stored)
		if err != nil {
			return key, fmt.Errorf("%s: %w", parameter, err)
		}
		if hasFile && onFile.Public() != key.Public() {
			return key, fmt.Errorf("%s is not the key in %s, which is never replaced: "+
				"move the file away, or choose another stack.name", d.KeyFile, parameter)
		}
		return key, nil
	case hasFile:
		return onFile, nil
	case pinned != "":
		return onFile, fmt.Errorf("%s is gone, and players' masters.txt files depend on its key: restore your backup as %s",
			parameter, d.KeyFile)
	}
	key := protocol.GenerateKey()
	return key, config.WriteKeyFile(d.KeyFile, key)
}

// RecoverKey writes the stored key to the key file, unless that has it already. It replaces no file.
func (d *Deployment) RecoverKey(ctx context.Context) error {
	stored, err := d.vault().Get(ctx, config.Key)
	if err != nil {
		return err
	}
	if stored == "" {
		return fmt.Errorf("%s of this account has no %s", d.File.Region, d.File.Name.Parameter(config.Key))
	}
	key, err := d.chooseKey(stored, "")
	if err != nil {
		return err
	}
	if _, err := os.Stat(d.KeyFile); err != nil {
		if err := config.WriteKeyFile(d.KeyFile, key); err != nil {
			return err
		}
	}
	d.printLine("The master's key is in %s.", d.KeyFile)
	return nil
}

func (d *Deployment) ensureOriginSecret(ctx context.Context) error {
	secrets, err := d.vault().Get(ctx, ssm.OriginSecret)
	if err != nil || secrets != "" {
		return err
	}
	return d.vault().Put(ctx, ssm.OriginSecret, rand.Text())
}

// RotateOriginSecret replaces the secret that CloudFront sends, in two
// deployments. During the first the functions accept both values, so that no
// request is refused while the edge changes over. Run again after a failure, it
// goes on from where it was.
func (d *Deployment) RotateOriginSecret(ctx context.Context) error {
	if err := d.check(ctx); err != nil {
		return err
	}
	vault := d.vault()
	secrets, err := vault.Get(ctx, ssm.OriginSecret)
	if err != nil {
		return err
	}
	if secrets == "" {
		return fmt.Errorf("the master %q has no origin secret to rotate: run make deploy", d.File.Name)
	}
	if err := d.prepare(ctx); err != nil {
		return err
	}
	if !strings.Contains(secrets, ",") {
		secrets = rand.Text() + "," + secrets
	}
	newest, _, _ := strings.Cut(secrets, ",")
	for _, accepted := range []string{secrets, newest} {
		if err := vault.Put(ctx, ssm.OriginSecret, accepted); err != nil {
			return err
		}
		if err := d.deployStacks(ctx); err != nil {
			return err
		}
	}
	d.printLine("The old origin secret is no longer accepted.")
	return nil
}
