package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/opence-serverless/master/shared/protocol"
)

// parse sets a field from its text. An error completes a sentence that begins
// with the setting's name.
func parse(field reflect.Value, tag reflect.StructTag, text string) (err error) {
	switch target := field.Addr().Interface().(type) {
	case *string:
		*target, err = parseText(tag, text)
	case *[]string:
		*target, err = parseList(text, func(item string) (string, error) { return parseText(tag, item) })
	case *bool:
		*target, err = parseBool(text)
	case *int:
		*target, err = parseBounded(tag, text, "a whole number", strconv.Atoi)
	case *time.Duration:
		*target, err = parseBounded(tag, text, "a duration, such as 90 or 5m", parseDuration)
	case *[]netip.Prefix:
		*target, err = parseList(text, parsePrefix)
	case *[]protocol.Master:
		*target, err = parseMasters(text)
	case *protocol.PublicKey:
		*target, err = protocol.ParsePublicKey(text)
		err = refused(err)
	case *slog.Level:
		if target.UnmarshalText([]byte(text)) != nil {
			err = errors.New("must be debug, info, warn or error")
		}
	default:
		err = fmt.Errorf("has the type %s, which no parser reads", field.Type())
	}
	return err
}

func refused(err error) error {
	if err != nil {
		return fmt.Errorf("is refused: %w", err)
	}
	return nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "1", "true", "yes", "on":
		return true, nil
	case "0", "false", "no", "off":
		return false, nil
	}
	return false, errors.New("must be true or false (or 1/0, yes/no, on/off)")
}

func parseDuration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil || strings.ContainsFunc(text, unicode.IsLetter) {
		return d, err
	}
	return time.ParseDuration(text + "s")
}

func parseBounded[T cmp.Ordered](tag reflect.StructTag, text, what string, read func(string) (T, error)) (T, error) {
	value, err := read(text)
	if err != nil {
		return value, fmt.Errorf("must be %s", what)
	}
	if least, err := read(tag.Get("min")); err == nil && value < least {
		return value, fmt.Errorf("must be at least %s", tag.Get("min"))
	}
	if most, err := read(tag.Get("max")); err == nil && value > most {
		return value, fmt.Errorf("must be at most %s", tag.Get("max"))
	}
	return value, nil
}

func parseList[T any](text string, read func(string) (T, error)) (list []T, err error) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		value, err := read(item)
		if err != nil {
			return nil, err
		}
		list = append(list, value)
	}
	return list, nil
}

func parsePrefix(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().Prefix(address.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, errors.New("must be IP addresses or CIDR ranges, separated by commas")
	}
	return prefix.Masked(), nil
}

// comment matches a comment in masters.txt. Comments go first, since they may hold commas.
var comment = regexp.MustCompile(`#[^\r\n]*`)

// parseMasters reads the path of a masters.txt, or its lines, separated by line breaks or commas.
func parseMasters(text string) ([]protocol.Master, error) {
	if strings.Contains(text, "://") {
		text = strings.ReplaceAll(comment.ReplaceAllString(text, ""), ",", "\n")
	} else {
		file, err := os.ReadFile(text)
		if err != nil {
			return nil, fmt.Errorf("is neither 'URL ed25519:KEY' entries nor a file: %w", err)
		}
		text = string(file)
	}
	masters, err := protocol.ParseMasters(text)
	return masters, refused(err)
}

func parseText(tag reflect.StructTag, text string) (string, error) {
	if most, err := strconv.Atoi(tag.Get("max")); err == nil && len(text) > most {
		return "", fmt.Errorf("must be at most %d bytes", most)
	}
	if form := tag.Get("form"); form != "" {
		return forms[form](text)
	}
	return text, nil
}

// forms holds a function for each value of the form tag. It checks a text, and returns it normalised.
var forms = map[string]func(string) (string, error){
	"lower": func(text string) (string, error) { return strings.ToLower(text), nil },
	"ascii": func(text string) (string, error) {
		return text, require(protocol.Printable(text), "must be printable ASCII, which is all that the game shows")
	},
	"domain": parseDomain,
	"base-url": func(text string) (string, error) {
		base, err := protocol.ParseBaseURL(text)
		return base, refused(err)
	},
	"url": func(text string) (string, error) {
		return text, require(SecureURL(text), "must be an https:// URL, or an http:// one on loopback")
	},
	"listen": func(text string) (string, error) {
		_, port, err := net.SplitHostPort(text)
		_, badPort := strconv.ParseUint(port, 10, 16)
		return text, require(err == nil && badPort == nil, "must be an address and a port, such as 127.0.0.1:8090 or :8090")
	},
	"host-port": func(text string) (string, error) {
		host, port, _ := net.SplitHostPort(text)
		number, err := strconv.ParseUint(port, 10, 16)
		return text, require(err == nil && number > 0 && host != "" && !strings.ContainsAny(host, "/ "),
			"must be hosts with ports, such as stun.example.org:3478, separated by commas")
	},
	"snowflake": func(text string) (string, error) {
		return text, require(protocol.IsDiscordID(text),
			"must be a Discord id, which is all digits: use Copy ID in Discord's developer mode")
	},
	"region": func(text string) (string, error) {
		region, valid := protocol.ParseRegion(text)
		return region, require(valid, "must be names of up to 16 letters, digits and dashes")
	},
}

func require(holds bool, problem string) error {
	if !holds {
		return errors.New(problem)
	}
	return nil
}

// SecureURL reports whether text is an HTTPS URL, or an HTTP one on loopback.
func SecureURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" {
		return false
	}
	return u.Scheme == "https" || u.Scheme == "http" && LoopbackURL(text)
}

// LoopbackURL reports whether text is a URL whose host is plainly this machine.
func LoopbackURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil {
		return false
	}
	address, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	return address.IsLoopback() || u.Hostname() == "localhost"
}
