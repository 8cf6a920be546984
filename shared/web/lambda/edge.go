package lambda

import (
	"crypto/subtle"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/web/api"
)

// The headers that CloudFront adds to a request.
const (
	OriginHeader   = "X-Origin-Secret"
	AddressHeader  = "CloudFront-Viewer-Address"
	ProtocolHeader = "CloudFront-Forwarded-Proto"
)

// OriginSecrets are the values of OriginHeader that a function accepts: one, or
// two during a rotation. With none, it accepts no request.
type OriginSecrets []string

// ParseOriginSecrets reads secrets that are split by commas.
func ParseOriginSecrets(text string) OriginSecrets { return strings.Split(text, ",") }

func (s OriginSecrets) accept(sent string) bool {
	return sent != "" && slices.ContainsFunc(s, func(secret string) bool {
		return subtle.ConstantTimeCompare([]byte(secret), []byte(sent)) == 1
	})
}

// callerOf reads CloudFront's headers. The event's own source address is
// CloudFront's, and X-Forwarded-For is the caller's to forge.
func callerOf(header http.Header, path string) (api.Caller, error) {
	// The port follows the last colon, since an IPv6 address has no brackets here.
	viewer := header.Get(AddressHeader)
	address, err := netip.ParseAddr(strings.Trim(viewer[:max(0, strings.LastIndexByte(viewer, ':'))], "[]"))
	if err != nil {
		return api.Caller{}, errors.New(
			"CloudFront sent no usable " + AddressHeader + ": check the behaviour's origin request policy")
	}
	return api.Caller{Address: address.Unmap(), Secure: header.Get(ProtocolHeader) == "https", Path: path}, nil
}
