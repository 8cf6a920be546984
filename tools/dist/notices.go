package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const noticesFile = "THIRD-PARTY-NOTICES.txt"

// licenceName matches the files in which a module states its licence, or those of code that it includes.
var licenceName = regexp.MustCompile(`(?i)(licen[cs]e|^copying|^notice|^patents)([-._][\w-]*)?(\.md|\.txt)?$`)

// linkedPackage is a package as go list prints it.
type linkedPackage struct {
	Dir, Root string
	Standard  bool
	Module    struct {
		Path, Version, Dir string
		Main               bool
	}
}

// notices returns the licence files of Go, and of every module that is linked into the programs.
func notices(p platform) ([]byte, error) {
	output, err := p.goCommand(append([]string{"list", "-deps", "-json=Dir,Root,Standard,Module"}, programs...)...).Output()
	if err != nil {
		return nil, err
	}
	// A package may have a licence of its own, so every folder from it up to its module's is searched.
	folders := map[string]map[string]bool{}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var pkg linkedPackage
		if err := decoder.Decode(&pkg); err != nil {
			return nil, err
		}
		title, top := pkg.Module.Path+" "+pkg.Module.Version, pkg.Module.Dir
		if pkg.Standard {
			title, top, pkg.Dir = "Go's standard library", pkg.Root, pkg.Root
		} else if pkg.Module.Main {
			continue
		}
		if folders[title] == nil {
			folders[title] = map[string]bool{top: true}
		}
		for dir := pkg.Dir; len(dir) > len(top); dir = filepath.Dir(dir) {
			folders[title][dir] = true
		}
	}

	text := []byte("These programs include the software below. Each licence covers only the software named above it.\n")
	for _, title := range slices.Sorted(maps.Keys(folders)) {
		licences, err := readLicences(slices.Sorted(maps.Keys(folders[title])))
		if err != nil {
			return nil, err
		}
		if len(licences) == 0 {
			return nil, fmt.Errorf("%s has no licence file, so it can't be shipped", title)
		}
		text = fmt.Appendf(text, "\n%s\n%s\n%[1]s\n%[3]s", strings.Repeat("=", 80), title, licences)
	}
	return text, nil
}

func readLicences(folders []string) (text []byte, err error) {
	for _, dir := range folders {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !licenceName.MatchString(entry.Name()) || filepath.Ext(entry.Name()) == ".go" {
				continue
			}
			licence, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "\n%s\n", bytes.TrimSpace(licence))
		}
	}
	return text, nil
}
