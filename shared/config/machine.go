package config

import (
	"cmp"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
)

// IsPath reports whether a setting with this value names a file or a folder.
func IsPath(name Name, value string) bool {
	switch name {
	case DB:
		return value != "" && !strings.HasPrefix(value, dynamoDBPrefix)
	case Key:
		return value != "" && !LooksLikeKey(value)
	case Peers:
		return value != "" && !strings.Contains(value, "://")
	case TLSCert, TLSKey, BackupDir:
		return value != ""
	}
	return false
}

// SetDir puts the files that no setting names in dir, instead of the current folder.
func (s *Settings) SetDir(dir string) {
	s.dir = dir
	if s.Given(DB) == "" {
		s.DB = filepath.Join(dir, s.DB)
	}
	if s.Given(Key) == "" {
		s.Key = filepath.Join(dir, s.Key)
	}
}

// BesideDB returns the path of a file that belongs with the database, and is named after it.
func (s *Settings) BesideDB(suffix string) string {
	if _, live, onDynamoDB := s.Tables(); onDynamoDB {
		return filepath.Join(s.dir, live+suffix)
	}
	return s.DB + suffix
}

// BackupFolder returns where serve keeps its daily backups.
func (s *Settings) BackupFolder() string { return cmp.Or(s.BackupDir, s.BesideDB(".backups")) }

// ACMEFolder returns where serve keeps its certificate, and its account with the certificate authority.
func (s *Settings) ACMEFolder() string { return filepath.Join(string(s.Folder()), "acme") }

// ServesTLS reports whether serve speaks HTTPS itself.
func (s *Settings) ServesTLS() bool { return s.Domain != "" || s.TLSCert != "" }

var domainName = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

func parseDomain(text string) (string, error) {
	name := strings.TrimSuffix(strings.ToLower(text), ".")
	address, _ := netip.ParseAddr(name) // a name gives the zero address
	return name, require(domainName.MatchString(name) && !address.IsValid(),
		"must be a bare DNS name in ASCII, such as master.example.org")
}

// applyDomain gives the defaults that follow from a domain, and refuses the settings that contradict it.
func (s *Settings) applyDomain() error {
	if s.Domain == "" {
		return nil
	}
	if s.TLSCert != "" {
		return &Error{"DOMAIN", "makes serve get its own certificate, so MASTER_TLS_CERT can't be set too"}
	}
	if s.Given(Listen) == "" {
		s.Listen = ":443"
	}
	s.PublicURL = cmp.Or(s.PublicURL, "https://"+s.Domain)
	if u, err := url.Parse(s.PublicURL); err != nil || u.Scheme != "https" || !strings.EqualFold(u.Hostname(), s.Domain) {
		return &Error{PublicURL, "must be an https:// URL on MASTER_DOMAIN, the only name on the certificate"}
	}
	return nil
}
