package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestChoosingMeasurements(t *testing.T) {
	chosen, err := choose("line, chain")
	if err != nil || len(chosen) != 2 || chosen[0].partial || !chosen[1].partial || chosen[1].measurements[0].name != "chain" {
		t.Errorf("got %v, %v; want the section line, and the measurement chain", chosen, err)
	}
	if all, err := choose(""); err != nil || len(all) != len(sections()) {
		t.Errorf("no names chose %d sections: %v", len(all), err)
	}
	if _, err := choose("line,chian"); err == nil || !strings.Contains(err.Error(), `"chian"`) {
		t.Errorf("an unknown name gave %v", err)
	}
}

func TestPublishingReplacesOneTable(t *testing.T) {
	page := writeFile(filepath.Join(t.TempDir(), "page.md"), "## A\n\n| a |\n| a |\n\nWords.\n\n## B\n\n| b |\n")
	if err := publish(page, "A", "| new |\n"); err != nil {
		t.Fatal(err)
	}
	if got, want := readFile(page), "## A\n\n| new |\n\nWords.\n\n## B\n\n| b |\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if publish(page, "C", "| new |\n") == nil {
		t.Error("a missing heading was no error")
	}
}
