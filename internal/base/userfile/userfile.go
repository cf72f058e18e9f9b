// Package userfile reads the files that users name. The name may be the wrong thing altogether: a file without end,
// or the credential itself, pasted where its path belongs.
package userfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// MaxCredentialMiB bounds a file of keys or certificates. A bundle of every public authority takes a quarter of it.
const MaxCredentialMiB = 1

// Read returns a file of up to limitMiB. Its errors name the file as [Shown] does.
func Read(path string, limitMiB int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, Discreet(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limitMiB)<<20+1))
	if len(data) > limitMiB<<20 {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, limitMiB)
	}
	return data, err
}

// Discreet is for an error that may hold an [fs.PathError]. It returns that alone, with its path as [Shown] gives it.
func Discreet(err error) error {
	if located, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: located.Op, Path: Shown(located.Path), Err: located.Err}
	}
	return err
}

// Withheld stands in for a name that is not shown.
const Withheld = "(name withheld, as it may be the credential itself)"

// Shown is a path for a message. The part of it that does not exist is withheld, unless it is [Plain] and
// has a folder or an ending.
func Shown(path string) string {
	const longest = 4096
	if len(path) > longest {
		return Withheld
	}
	existing := path
	for existing != "" {
		if _, err := os.Lstat(existing); err == nil {
			break
		}
		existing, _ = filepath.Split(strings.TrimRight(filepath.ToSlash(existing), "/"))
	}
	if missing := path[len(existing):]; missing == "" || Plain(missing) && strings.ContainsAny(filepath.ToSlash(path), "/.") {
		return path
	}
	return existing + Withheld
}

var (
	wordBreaks = regexp.MustCompile(`[-_./\\~$]`)
	plainWord  = regexp.MustCompile(`^([A-Z]?[a-z]{1,15}|[A-Z]{1,15}|[a-z0-9]{0,3}|[A-Z0-9]{0,3})$`)
)

// Plain reports whether a name is a few words such as people write, which no generated key or token is.
func Plain(name string) bool {
	const mostWords = 10
	words := wordBreaks.Split(name, mostWords)
	for _, word := range words {
		if !plainWord.MatchString(word) {
			return false
		}
	}
	return true
}
