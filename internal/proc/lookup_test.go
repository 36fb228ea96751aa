package proc

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFindRefusesOnlyLineEndsThatAreSureToFail(t *testing.T) {
	path := filepath.Join(t.TempDir(), "script")
	for head, refused := range map[string]bool{
		"#!/bin/sh\r\n":                 true,
		"#! /bin/bash -e\r\n":           true,
		"#!/usr/bin/env\tpython3\r\n":   true,
		"#!/usr/bin/perl -w\r\n":        false,
		"#!/usr/bin/env -S perl -w\r\n": false,
		"#!/bin/sh\necho a\r\n":         false,
		"echo a\r\n":                    false,
		"#!":                            false,
		"":                              false,
	} {
		if err := os.WriteFile(path, []byte(head), 0o755); err != nil {
			t.Fatal(err)
		}
		if _, err := Find([]string{path}); (err != nil) != refused {
			t.Errorf("%q gave %v, want refused %t", head, err, refused)
		}
	}
}
