package userfile

import "bytes"

// YAMLEntries bounds how many keys and items a text has, without parsing it: the parser takes some hundred
// bytes for each. It counts their marks, those in texts and comments too.
func YAMLEntries(text []byte) (count int) {
	for _, mark := range []string{":", ",", "[", "{", "?", "- ", "-\t", "-\r", "-\n", "-\u0085", "-\u2028", "-\u2029", "-\x00"} {
		count += bytes.Count(text, []byte(mark))
	}
	return count
}
