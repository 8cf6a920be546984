package protocol

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DiscordID names a Discord account. Its text is decimal.
type DiscordID uint64

// IsDiscordID reports whether text is exactly the digits of an id of Discord's, as settings and records hold them.
func IsDiscordID(text string) bool {
	_, err := strconv.ParseUint(text, 10, 64)
	return err == nil
}

// ParseDiscordID reads an id as people paste it.
func ParseDiscordID(text string) (DiscordID, error) {
	id, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	if err != nil || id == 0 {
		return 0, BadField("discord_id",
			"must be a Discord user's id, which is all digits: use Copy User ID in Discord's developer mode")
	}
	return DiscordID(id), nil
}

// Created returns when the account was made, which the id's top 42 bits tell.
func (id DiscordID) Created() time.Time {
	const epoch = 1420070400000
	return time.UnixMilli(epoch + int64(id>>22))
}

func (id DiscordID) String() string { return strconv.FormatUint(uint64(id), 10) }

// MarshalText implements encoding.TextMarshaler.
func (id DiscordID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *DiscordID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseDiscordID(string(text))
	return err
}

const (
	passMagic    = "OPCEPASS\x01"
	passLabel    = "opence-pass-1"
	passInGuild  = 1
	passNameSize = 32
	passSize     = 170
)

// Pass is a master's signed statement that a Discord account holds a player's key.
type Pass struct {
	Player          PublicKey
	Account         DiscordID
	Name            string
	InGuild         bool
	Issued, Expires int64
}

// Sign returns the pass's bytes.
func (p Pass) Sign(master SecretKey) []byte {
	var flags byte
	if p.InGuild {
		flags = passInGuild
	}
	var name [passNameSize]byte
	copy(name[:], Sanitize(strings.ReplaceAll(p.Name, "\x00", "?"), passNameSize))

	pass := slices.Concat([]byte(passMagic), []byte{flags}, master.Public().ID().raw(), p.Player[:])
	pass = append(binary.BigEndian.AppendUint64(pass, uint64(p.Account)), name[:]...)
	pass = binary.BigEndian.AppendUint64(pass, uint64(p.Issued))
	pass = binary.BigEndian.AppendUint64(pass, uint64(p.Expires))
	return append(pass, master.Sign(append([]byte(passLabel), pass...))...)
}

// VerifyPass reads a pass that master signed. It leaves the times to the caller.
func VerifyPass(master PublicKey, pass []byte) (Pass, error) {
	if len(pass) != passSize || !bytes.HasPrefix(pass, []byte(passMagic)) {
		return Pass{}, errors.New("the body is not a pass of format 1")
	}
	signed, signature := pass[:passSize-ed25519.SignatureSize], pass[passSize-ed25519.SignatureSize:]
	fields := bytes.NewBuffer(signed[len(passMagic):])
	flags, issuer := fields.Next(1)[0], fields.Next(idSize)
	if !bytes.Equal(issuer, master.ID().raw()) || !master.Verify(append([]byte(passLabel), signed...), signature) {
		return Pass{}, errors.New("the pass is not signed by this master")
	}
	return Pass{
		InGuild: flags&passInGuild != 0,
		Player:  PublicKey(fields.Next(ed25519.PublicKeySize)),
		Account: DiscordID(binary.BigEndian.Uint64(fields.Next(8))),
		Name:    Sanitize(string(fields.Next(passNameSize)), passNameSize),
		Issued:  int64(binary.BigEndian.Uint64(fields.Next(8))),
		Expires: int64(binary.BigEndian.Uint64(fields.Next(8))),
	}, nil
}
