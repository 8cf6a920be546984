package protocol

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Purpose is what a player signs a request for. One purpose's signature is no good for another.
type Purpose struct {
	label string
	skew  int64 // seconds
}

// The purposes.
var (
	ToLink    = Purpose{"opence-link-1", 600}
	ToGetPass = Purpose{"opence-pass-get-1", MaxSkew}
)

// PlayerRequest is the signed query of a player's request.
type PlayerRequest struct {
	Key       PublicKey
	Time      int64
	Signature [ed25519.SignatureSize]byte
}

func (p Purpose) signedString(master KeyID, r PlayerRequest) []byte {
	return fmt.Appendf(nil, "%s\n%s\n%x\n%d", p.label, master, r.Key[:], r.Time)
}

// Sign returns a player's request to a master.
func (p Purpose) Sign(player SecretKey, master KeyID, time int64) PlayerRequest {
	r := PlayerRequest{Key: player.Public(), Time: time}
	copy(r.Signature[:], player.Sign(p.signedString(master, r)))
	return r
}

// Verify reads a query, and checks its form, its time and its signature, in that order.
func (p Purpose) Verify(query url.Values, master KeyID, now int64) (PlayerRequest, error) {
	single := func(name string) string {
		if len(query[name]) != 1 {
			return ""
		}
		return query[name][0]
	}
	var r PlayerRequest
	var validTime bool
	r.Time, validTime = parseTime(single("ts"))
	switch {
	case !validTime || !decodeHex(r.Key[:], single("key")) || !decodeHex(r.Signature[:], single("sig")):
		return PlayerRequest{}, Refuse(CodeBadSignature,
			"the query must have key (64 hex digits), ts (Unix seconds) and sig (128 hex digits), once each")
	case r.Key.Weak():
		return PlayerRequest{}, Refuse(CodeBadSignature,
			"the player's key is not a usable Ed25519 key: make a new key")
	case !Within(r.Time, now, p.skew):
		return PlayerRequest{}, Refuse(CodeClock,
			"the request's time is %+d s from the master's, and may be %d s off: check this machine's clock",
			r.Time-now, p.skew)
	case !r.Key.Verify(p.signedString(master, r), r.Signature[:]):
		return PlayerRequest{}, Refuse(CodeBadSignature,
			"the signature does not verify: check that masters.txt has this master's key, id %s", master)
	}
	return r, nil
}

// Query returns the request as the game sends it.
func (r PlayerRequest) Query() string {
	return fmt.Sprintf("key=%x&ts=%d&sig=%x", r.Key[:], r.Time, r.Signature[:])
}

// Code returns what the game and the link page both show, for the player to compare.
func (r PlayerRequest) Code() string {
	sum := sha256.Sum256(strconv.AppendInt(r.Key[:], r.Time, 10))
	code := base32.StdEncoding.EncodeToString(sum[:])
	return code[:3] + "-" + code[3:6]
}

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
