package test

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"bankbalance/internal/testkit"
)

var updateDocs = flag.Bool("update", false, "write docs/flags.md from the programs' help")

func readDoc(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(testkit.Path(name))
	testkit.Must(t, err)
	return string(text)
}

func firstGroups(pattern, text string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

const flagsPreface = `# Flags

Every flag is also a variable: ` + "`--state-dir` is `BALANCER_STATE_DIR`, and `producer --topic` is `PRODUCER_TOPIC`" + `.
A command's ` + "`--help`" + ` shows the same, with examples.
`

var helpFlag = regexp.MustCompile(`^ *((?:-\w, )?--\S+(?:,\.\.\.)?) +(.*?)(?: \(\$([A-Z_]+)\))?\.?$`)

// flagRows returns a command's flags as rows of a table.
func flagRows(t *testing.T, program, command string) (rows []string) {
	_, flags, _ := strings.Cut(testkit.Run(t, program, command, "--help").Stdout(), "\nFlags:\n")
	for line := range strings.SplitSeq(regexp.MustCompile(`\n {10,}`).ReplaceAllString(flags, " "), "\n") {
		m := helpFlag.FindStringSubmatch(strings.Join(strings.Fields(line), " "))
		if m == nil || strings.Contains(m[1], "--help") {
			continue
		}
		name := regexp.MustCompile(`--([\w-]+)`).FindStringSubmatch(m[1])[1]
		if usual := strings.ToUpper(program + "_" + strings.ReplaceAll(name, "-", "_")); m[3] != usual && m[3] != "" {
			m[2] += ". Its variable is " + m[3]
		}
		cell := strings.NewReplacer("|", `\|`).Replace
		rows = append(rows, fmt.Sprintf("| `%s` | %s. |\n", cell(m[1]), cell(strings.TrimSuffix(m[2], "."))))
	}
	return rows
}

// Flags that the same commands share stand once, under those commands' names.
func TestFlagsReferenceIsThePrograms(t *testing.T) {
	t.Parallel()
	page := flagsPreface
	for _, program := range []string{"balancer", "producer"} {
		_, list, _ := strings.Cut(testkit.Run(t, program, "--help").Stdout(), "\nCommands:\n")
		var order, headings []string
		users, sections := map[string][]string{}, map[string]string{}
		for _, command := range firstGroups(`(?m)^  ([a-z-]+) `, list) {
			for _, row := range flagRows(t, program, command) {
				if users[row] = append(users[row], command); len(users[row]) == 1 {
					order = append(order, row)
				}
			}
		}
		for _, row := range order {
			heading := program + " " + strings.Join(users[row], ", ")
			if sections[heading] += row; sections[heading] == row {
				headings = append(headings, heading)
			}
		}
		for _, heading := range headings {
			page += "\n## " + heading + "\n\n| Flag | Does |\n|---|---|\n" + sections[heading]
		}
	}
	if *updateDocs {
		testkit.Must(t, os.WriteFile(testkit.Path("docs/flags.md"), []byte(page), 0o600))
	}
	if !strings.Contains(page, "`--state-dir=DIR`") || page != readDoc(t, "docs/flags.md") {
		t.Error("docs/flags.md is out of date: run go test ./test -run Flags -update")
	}
}

func TestMetricsReferenceIsThePrograms(t *testing.T) {
	t.Parallel()
	j, producerAddr := newJob(t), testkit.FreeAddr(t)
	testkit.Start(t, "producer", "--bootstrap-server", j.Addr, "--topic", j.in, "--listen", producerAddr)
	a := j.start()
	a.awaitWork()
	var served []string
	for _, addr := range []string{a.listen, producerAddr} {
		_, body, err := testkit.Get("http://" + addr + "/metrics")
		testkit.Must(t, err)
		served = append(served, firstGroups(`# TYPE ((?:balancer|producer)_\w+)`, body)...)
	}
	documented := firstGroups("(?m)^\\| `(\\w+)`", readDoc(t, "docs/metrics.md"))
	slices.Sort(served)
	if slices.Sort(documented); !slices.Equal(served, documented) {
		t.Errorf("the programs serve\n%v\nand docs/metrics.md has\n%v", served, documented)
	}
}

func TestTheCommandsOfTheReadme(t *testing.T) {
	t.Parallel()
	readme := readDoc(t, "README.md")
	for _, target := range firstGroups(`(?m)^make (\w+)`, readme) {
		if !strings.Contains(readDoc(t, "Makefile"), "\n"+target+":") {
			t.Errorf("the Makefile has no target %s", target)
		}
	}
	runConsoleBlock(t, readme)
}

func TestTheExampleOfTheCommandsPage(t *testing.T) {
	t.Parallel()
	runConsoleBlock(t, readDoc(t, "docs/commands.md"))
}

// runConsoleBlock runs a page's first example, and compares what it prints.
func runConsoleBlock(t *testing.T, page string) {
	broker, _ := testkit.FakeBroker(t) // of its own, since the commands use the default topics
	listen, dir := testkit.FreeAddr(t), t.TempDir()
	env := append(os.Environ(), "BALANCER_BOOTSTRAP_SERVER="+broker.Addr, "PRODUCER_BOOTSTRAP_SERVER="+broker.Addr, "BALANCER_LISTEN="+listen,
		"PATH="+filepath.Dir(testkit.Binary(t, "balancer"))+":"+filepath.Dir(testkit.Binary(t, "producer"))+":"+os.Getenv("PATH"))
	for step := range strings.SplitSeq(consoleBlock.FindStringSubmatch(page)[1], "\n$ ") {
		line, want, _ := strings.Cut(strings.TrimSpace(step), "\n")
		if path, ok := strings.CutPrefix(line, "curl localhost:8080"); ok {
			testkit.Eventually(t, func() error {
				if _, got, err := testkit.Get("http://" + listen + path); strings.TrimSpace(got) != want {
					return fmt.Errorf("%s gave %q (%w), want %q", line, got, err, want)
				}
				return nil
			})
			continue
		}
		script, background := strings.CutSuffix(strings.ReplaceAll(line, "localhost:8080", listen), " &")
		if background {
			script = "exec " + script
		}
		command := exec.Command("sh", "-c", script)
		command.Env, command.Dir = env, dir
		if p := testkit.StartCommand(t, command); !background {
			if p.WantExit(0); want != "" && strings.TrimSpace(p.Stdout()) != want {
				t.Fatalf("%s printed %q, want %q", line, p.Stdout(), want)
			}
		} else if strings.HasPrefix(line, "balancer") {
			testkit.Eventually(t, func() error {
				if status, _, err := testkit.Get("http://" + listen + "/readyz"); status != http.StatusOK {
					return fmt.Errorf("the balancer is not ready: %d, %w", status, err)
				}
				return nil
			})
		}
	}
}

func TestLinksBetweenDocsLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "bench/*.md"} {
		names, _ := filepath.Glob(testkit.Path(pattern))
		for _, name := range names {
			text, err := os.ReadFile(name)
			testkit.Must(t, err)
			pages[name] = string(text)
		}
	}
	notInAnchor := regexp.MustCompile(`[^\w -]`)
	for _, name := range slices.Sorted(maps.Keys(pages)) {
		for _, link := range firstGroups(`\]\(([^):]+)\)`, pages[name]) {
			file, anchor, _ := strings.Cut(link, "#")
			target := name
			if file != "" {
				target = filepath.Join(filepath.Dir(name), file)
			}
			_, err := os.Stat(target)
			if err != nil || (anchor != "" && !slices.ContainsFunc(firstGroups(`(?m)^#+ (.*)`, pages[target]), func(heading string) bool {
				return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-") == anchor
			})) {
				t.Errorf("%s links to %s, which is not there", name, link)
			}
		}
	}
}
