package protocol

import (
	"errors"
	"fmt"
	"net/http"
)

// Code is the part of an error that programs read.
type Code string

// The protocol's error codes.
const (
	CodeSchema                Code = "schema"
	CodeServerID              Code = "server_id"
	CodeListing               Code = "listing"
	CodeBadSignature          Code = "bad_signature"
	CodeClock                 Code = "clock"
	CodeReplay                Code = "replay"
	CodeUnknownKey            Code = "unknown_key"
	CodePublisherPending      Code = "publisher_pending"
	CodeApplicationDenied     Code = "application_denied"
	CodePublisherSuspended    Code = "publisher_suspended"
	CodePublisherRevoked      Code = "publisher_revoked"
	CodeKeyRevoked            Code = "key_revoked"
	CodeQuotaExceeded         Code = "quota_exceeded"
	CodeInstanceTaken         Code = "instance_taken"
	CodeListingTaken          Code = "listing_taken"
	CodeTooManyInstances      Code = "too_many_instances"
	CodeTooManyKeys           Code = "too_many_keys"
	CodeTLSRequired           Code = "tls_required"
	CodeNotAPeer              Code = "not_a_peer"
	CodeLinkRevoked           Code = "link_revoked"
	CodeNotFound              Code = "not_found"
	CodeNotLinked             Code = "not_linked"
	CodeKeyExists             Code = "key_exists"
	CodeApplicationsByDiscord Code = "applications_by_discord"
	CodeTooLarge              Code = "too_large"
	CodeRateLimited           Code = "rate_limited"
	CodeInternal              Code = "internal"
	CodeNetlistUnavailable    Code = "netlist_unavailable"
)

// The codes of this master's own routes and operations, which games never see.
const (
	CodeConflict     Code = "conflict"
	CodeForbidden    Code = "forbidden" // the caller is known, and lacks the permission
	CodeUnauthorized Code = "unauthorized"
	CodeBadLease     Code = "bad_lease"
	CodeUnavailable  Code = "unavailable"
)

// Status returns the HTTP status that goes with c.
func (c Code) Status() int {
	switch c {
	case CodeSchema, CodeServerID, CodeListing:
		return http.StatusBadRequest
	case CodeBadSignature, CodeClock, CodeReplay, CodeUnauthorized:
		return http.StatusUnauthorized
	case CodeUnknownKey, CodePublisherPending, CodeApplicationDenied, CodePublisherSuspended,
		CodePublisherRevoked, CodeKeyRevoked, CodeQuotaExceeded, CodeInstanceTaken, CodeListingTaken,
		CodeTooManyInstances, CodeTooManyKeys, CodeTLSRequired, CodeNotAPeer, CodeLinkRevoked, CodeBadLease, CodeForbidden:
		return http.StatusForbidden
	case CodeNotFound, CodeNotLinked:
		return http.StatusNotFound
	case CodeKeyExists, CodeConflict:
		return http.StatusConflict
	case CodeApplicationsByDiscord:
		return http.StatusGone
	case CodeTooLarge:
		return http.StatusRequestEntityTooLarge
	case CodeRateLimited:
		return http.StatusTooManyRequests
	case CodeNetlistUnavailable, CodeUnavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}

// Error is a refusal that may be shown to whoever asked. Any other error is a
// fault of the master's.
type Error struct {
	Code       Code   `json:"code"`
	Message    string `json:"message"`
	Field      string `json:"field,omitempty"`
	RetryAfter int64  `json:"-"` // seconds, for the header
}

func (e *Error) Error() string { return e.Message }

// Refuse returns an Error with a formatted message.
func Refuse(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// BadField returns a schema error whose message begins with the field's name.
func BadField(field, format string, args ...any) *Error {
	return &Error{Code: CodeSchema, Field: field, Message: field + " " + fmt.Sprintf(format, args...)}
}

// TooFast returns a rate_limited error that asks for a wait of so many seconds.
func TooFast(what string, seconds int64) *Error {
	seconds = max(seconds, 1)
	return &Error{Code: CodeRateLimited, RetryAfter: seconds, Message: fmt.Sprintf("too many %s: wait %d s", what, seconds)}
}

// CodeOf returns the code that err is answered with, or "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return CodeInternal
}

// ErrorBody is the body of every error answer.
type ErrorBody struct {
	OK         bool  `json:"ok"`
	Error      Error `json:"error"`
	MasterTime int64 `json:"master_time"`
}
