package protocol

import (
	"crypto/ed25519"
	"encoding/binary"
	"slices"
)

// ListingFlags are the bits of a listing's flag byte.
type ListingFlags uint8

// The flags of a listing.
const (
	FlagOpen ListingFlags = 1 << iota
	FlagInProgress
	FlagTeams
	FlagClosed
	FlagPassword
	FlagDedicated
)

// Has reports whether flag is set.
func (f ListingFlags) Has(flag ListingFlags) bool { return f&flag != 0 }

// The longest names, in bytes.
const (
	MaxName     = 32
	MaxMap      = 32
	MaxGametype = 24
	MaxVariant  = 24
	MaxBuild    = 32
)

const (
	listingMagic    = "HL\x01"
	listingLabel    = "hceu-lobby-1"
	minListingSize  = 140
	maxListingSize  = 268
	tokenOffset     = 46
	tokenSize       = 16
	sealedTokenSize = 56
	stampSize       = 8
)

// Listing is a game as its host describes and signs it.
type Listing struct {
	NetworkVersion uint16
	Flags          ListingFlags
	Sequence       uint32
	Time           uint32
	HostKey        PublicKey
	Token          []byte // the invite, sealed if the game has a password
	Players        uint8
	MaxPlayers     uint8
	Engine         uint8
	Name           string
	Map            string
	Gametype       string
	Kind           uint8
}

func (f ListingFlags) tokenSize() int {
	if f.Has(FlagPassword) {
		return sealedTokenSize
	}
	return tokenSize
}

// ParseListing reads a listing without checking its signature.
func ParseListing(raw []byte) (Listing, error) {
	if len(raw) < minListingSize || len(raw) > maxListingSize {
		return Listing{}, Refuse(CodeListing, "the listing is %d bytes, not %d to %d",
			len(raw), minListingSize, maxListingSize)
	}
	if string(raw[:len(listingMagic)]) != listingMagic {
		return Listing{}, Refuse(CodeListing, "the listing does not begin with HL and format 1")
	}
	l := Listing{
		NetworkVersion: binary.BigEndian.Uint16(raw[3:]),
		Flags:          ListingFlags(raw[5]),
		Sequence:       binary.BigEndian.Uint32(raw[6:]),
		Time:           binary.BigEndian.Uint32(raw[10:]),
		HostKey:        PublicKey(raw[14:tokenOffset]),
	}
	rest := raw[tokenOffset:]
	l.Token, rest = rest[:l.Flags.tokenSize()], rest[l.Flags.tokenSize():]
	l.Players, l.MaxPlayers, l.Engine, rest = rest[0], rest[1], rest[2], rest[3:]
	for _, field := range []struct {
		name  string
		text  *string
		limit int
	}{{"name", &l.Name, MaxName}, {"map", &l.Map, MaxMap}, {"gametype", &l.Gametype, MaxGametype}} {
		if len(rest) == 0 || int(rest[0]) > field.limit || int(rest[0]) >= len(rest) {
			return Listing{}, Refuse(CodeListing, "the listing's %s is over %d bytes, or runs past the end",
				field.name, field.limit)
		}
		end := 1 + int(rest[0])
		*field.text, rest = Sanitize(string(rest[1:end]), field.limit), rest[end:]
	}
	if len(rest) != stampSize+ed25519.SignatureSize {
		return Listing{}, Refuse(CodeListing, "the listing does not end with exactly a stamp and a signature")
	}
	l.Kind = rest[0]
	return l, nil
}

// VerifyListing reads a listing and checks its host's signature.
func VerifyListing(raw []byte) (Listing, error) {
	l, err := ParseListing(raw)
	if err != nil {
		return Listing{}, err
	}
	if l.HostKey.Weak() {
		return Listing{}, Refuse(CodeListing, "the listing's host key is not a usable Ed25519 key")
	}
	signed := len(raw) - ed25519.SignatureSize
	if !l.HostKey.Verify(slices.Concat([]byte(listingLabel), raw[:signed]), raw[signed:]) {
		return Listing{}, Refuse(CodeListing, "the host's signature on the listing does not verify")
	}
	return l, nil
}

// Sign encodes l as a listing of host's. The token is cut, or padded with
// zeros, to the size that the flags call for.
func (l Listing) Sign(host SecretKey) []byte {
	key, token := host.Public(), make([]byte, l.Flags.tokenSize())
	copy(token, l.Token)
	raw := binary.BigEndian.AppendUint16([]byte(listingMagic), l.NetworkVersion)
	raw = append(raw, byte(l.Flags))
	raw = binary.BigEndian.AppendUint32(raw, l.Sequence)
	raw = binary.BigEndian.AppendUint32(raw, l.Time)
	raw = slices.Concat(raw, key[:], token, []byte{l.Players, l.MaxPlayers, l.Engine})
	for _, text := range []string{l.Name, l.Map, l.Gametype} {
		raw = append(append(raw, byte(len(text))), text...)
	}
	stamp := [stampSize]byte{l.Kind}
	raw = append(raw, stamp[:]...)
	return append(raw, host.Sign(slices.Concat([]byte(listingLabel), raw))...)
}
