package config

import "strings"

// Prefix begins the name of every setting's variable.
const Prefix = "MASTER_"

// Name is a setting's name, without Prefix.
type Name string

// Variable returns the setting's environment variable.
func (n Name) Variable() string { return Prefix + string(n) }

// ParseName reads a name as people type it: "prober-key" and "MASTER_PROBER_KEY" are both PROBER_KEY.
func ParseName(typed string) Name {
	return Name(strings.TrimPrefix(strings.ToUpper(strings.ReplaceAll(typed, "-", "_")), Prefix))
}

// The settings that a Vault may hold, for when the environment doesn't.
const (
	Key                 Name = "KEY"
	PublicURL           Name = "PUBLIC_URL"
	DiscordToken        Name = "DISCORD_TOKEN"
	DiscordPublicKey    Name = "DISCORD_PUBLIC_KEY"
	DiscordClientSecret Name = "DISCORD_CLIENT_SECRET"
	ProberKey           Name = "PROBER_KEY"
	AlarmWebhook        Name = "ALARM_WEBHOOK"
)

// The settings that say where a master keeps its data and its files, and where it listens.
const (
	DB           Name = "DB"
	ScratchTable Name = "SCRATCH_TABLE"
	Provisioned  Name = "PROVISIONED"
	PublicKey    Name = "PUBLIC_KEY"
	Listen       Name = "LISTEN"
	TLSCert      Name = "TLS_CERT"
	TLSKey       Name = "TLS_KEY"
	Peers        Name = "PEERS"
	BackupDir    Name = "BACKUP_DIR"
)
