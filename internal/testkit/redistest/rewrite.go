package redistest

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
)

// scriptRewriter reads a client's commands, with each EVAL as rewrite returns it.
type scriptRewriter struct {
	client    *bufio.Reader
	rewrite   func(eval []string) []string
	rewritten bytes.Buffer
}

func (r *scriptRewriter) Read(buffer []byte) (int, error) {
	if r.rewritten.Len() == 0 {
		words, err := readCommand(r.client)
		if err != nil {
			return 0, err
		}
		if words[0] == "EVAL" {
			words = r.rewrite(words)
		}
		r.rewritten.Write(encodeCommand(words))
	}
	return r.rewritten.Read(buffer)
}

func readCommand(from *bufio.Reader) ([]string, error) {
	var count, length int
	if _, err := fmt.Fscanf(from, "*%d\n", &count); err != nil {
		return nil, err
	}
	words := make([]string, count)
	for i := range words {
		if _, err := fmt.Fscanf(from, "$%d\n", &length); err != nil {
			return nil, err
		}
		word := make([]byte, length+len("\r\n"))
		if _, err := io.ReadFull(from, word); err != nil {
			return nil, err
		}
		words[i] = string(word[:length])
	}
	return words, nil
}

func encodeCommand(words []string) []byte {
	encoded := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		encoded = fmt.Appendf(encoded, "$%d\r\n%s\r\n", len(word), word)
	}
	return encoded
}
