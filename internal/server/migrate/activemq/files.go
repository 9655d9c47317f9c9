package activemq

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	javaproperties "github.com/magiconair/properties"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"actormq/internal/server/migrate"
)

const maxFileBytes = 16 << 20

func readFile(file string) ([]byte, error) {
	switch info, err := os.Stat(file); {
	case err != nil:
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file", file)
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s is larger than %d MiB", file, maxFileBytes>>20)
	}
	raw, err := os.ReadFile(file)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w", file, failed.Err)
	}
	return raw, err
}

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// decode reads text in an encoding, unless a byte-order mark names another.
func decode(file string, raw []byte, unmarked encoding.Encoding) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(unmarked.NewDecoder()), raw)
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", file, err)
	}
	text := lineEnds.Replace(strings.TrimRight(string(decoded), "\x1a"))
	if strings.Contains(text, "\x00") {
		return "", fmt.Errorf("%s is not text, or is UTF-16 without a byte-order mark; save it as UTF-8", file)
	}
	return text, nil
}

func readText(file string, unmarked encoding.Encoding) (string, error) {
	raw, err := readFile(file)
	if err != nil {
		return "", err
	}
	return decode(file, raw, unmarked)
}

var urlScheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.*-]+):`)

// locate finds the file that a Spring resource names. ActiveMQ's class path has its conf folder.
// A file that is not at its path is looked for beside activemq.xml, since that may be a copy from another machine.
func (c *converter) locate(resource, from string) (string, error) {
	path := strings.TrimSpace(resource)
	if scheme := urlScheme.FindStringSubmatch(path); scheme != nil {
		switch path = path[len(scheme[0]):]; scheme[1] {
		case "file":
		case "classpath", "classpath*":
			path, from = strings.TrimPrefix(path, "/"), c.folder
		default:
			return "", fmt.Errorf("it is a URL (%s), and none is fetched; save the file and name that", scheme[1])
		}
	}
	path = filepath.Clean(filepath.FromSlash(strings.ReplaceAll(path, `\`, "/")))
	if !filepath.IsAbs(path) {
		path = filepath.Join(from, path)
	}
	if beside := filepath.Join(c.folder, filepath.Base(path)); !exists(path) && exists(beside) {
		path = beside
	}
	if relative, err := filepath.Rel(absolute(c.folder), path); err == nil && filepath.IsLocal(relative) {
		path = filepath.Join(c.folder, relative) // as the user spelled it
	}
	return path, nil
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return !errors.Is(err, fs.ErrNotExist)
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

// property is an entry of a Java properties file.
type property struct {
	migrate.Place
	key, value string
}

// javaEncoding is how Java reads a properties file, whatever it was saved in.
var javaEncoding encoding.Encoding = charmap.ISO8859_1

// readProperties returns a file's entries in order. Of those that share a key it keeps the last, as Java does.
func (c *converter) readProperties(resource, from string, unmarked encoding.Encoding) ([]property, error) {
	file, err := c.locate(resource, from)
	if err != nil {
		return nil, err
	}
	text, err := readText(file, unmarked)
	if err != nil {
		return nil, err
	}
	var entries []property
	position := map[string]int{}
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ { // one entry at a time, since the library keeps no line numbers
		at, entry := migrate.Place{File: file, Line: i + 1}, strings.TrimLeft(lines[i], " \t\f")
		if entry == "" || entry[0] == '#' || entry[0] == '!' {
			continue
		}
		for ; continues(lines[i]) && i+1 < len(lines); i++ {
			entry = entry[:len(entry)-1] + strings.TrimLeft(lines[i+1], " \t\f")
		}
		loader := javaproperties.Loader{Encoding: javaproperties.UTF8, DisableExpansion: true}
		parsed, err := loader.LoadBytes([]byte(entry + "\n"))
		if err != nil {
			return nil, fmt.Errorf("%s is not a line of a properties file", at) // the error would quote a password
		}
		for key, value := range parsed.Map() {
			if earlier, repeated := position[key]; repeated {
				c.Report.Add(entries[earlier].Place, migrate.NotNeeded, key, fmt.Sprintf("line %d replaces it", at.Line))
				entries[earlier] = property{at, key, value}
			} else {
				position[key], entries = len(entries), append(entries, property{at, key, value})
			}
		}
	}
	return entries, nil
}

// continues reports whether a line ends in a backslash that is not itself escaped.
func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }
