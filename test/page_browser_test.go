package test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"bankbalance/internal/testkit"
)

const (
	// chromiumVariable names the browser's program. Without it the page's tests skip.
	chromiumVariable = "TEST_CHROMIUM"
	// screenshotsVariable may name a folder for pictures of the page.
	screenshotsVariable = "TEST_SCREENSHOTS"
)

// A tab is the page in Chromium. The test fails on any script error or breach of the page's policy.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) *tab {
	program := os.Getenv(chromiumVariable)
	if program == "" {
		t.Skipf("set %s=chromium to test the page", chromiumVariable)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.NoFirstRun,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	p := &tab{t, ctx}
	p.do(chromedp.EmulateViewport(1280, 800))
	_, err := chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: `
		window.faults = [];
		for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
			addEventListener(kind, (e) => faults.push(kind + ": " + (e.message ?? e.reason ?? e.violatedDirective)), true);`})
	testkit.Must(t, err)
	t.Cleanup(func() { p.want(`window.faults?.join("; ") ?? ""`, "") })
	return p
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	testkit.Must(p.t, chromedp.Do(p.ctx, steps...))
}

// open loads the page at an instance's address, with a hash that may be empty.
func (p *tab) open(address, hash string) { p.do(chromedp.Navigate("http://" + address + "/" + hash)) }

// run runs statements of JavaScript.
func (p *tab) run(script string) {
	p.t.Helper()
	_, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool]("{"+script+"}; true"))
	testkit.Must(p.t, err)
}

// want waits until a JavaScript expression, as a string, has the value.
func (p *tab) want(expression, want string) {
	p.t.Helper()
	testkit.Eventually(p.t, func() error {
		got, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
		if err == nil && got != want {
			return fmt.Errorf("%s is %q, want %q", expression, got, want)
		}
		return err
	})
}

// wantTexts waits until the visible elements that the selector matches have these texts.
func (p *tab) wantTexts(selector string, texts ...string) {
	p.t.Helper()
	p.want(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent).join("|")`, selector),
		strings.Join(texts, "|"))
}

// wantText waits until what can be seen of an element holds each of the texts.
func (p *tab) wantText(selector string, texts ...string) {
	p.t.Helper()
	testkit.Eventually(p.t, func() error {
		got, err := chromedp.Run(p.ctx, chromedp.Evaluate[string](fmt.Sprintf(
			`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join()`, selector)))
		for _, text := range texts {
			if err == nil && !strings.Contains(got, text) {
				return fmt.Errorf("%s lacks %q in %q", selector, text, got)
			}
		}
		return err
	})
}

// wantRows waits until a section's table has these rows, with their cells joined by " | ".
func (p *tab) wantRows(section string, rows ...string) {
	p.t.Helper()
	p.want(fmt.Sprintf(`[...document.querySelectorAll("%s tbody tr")].map(r => [...r.cells].map(c => c.textContent).join(" | ")).join("\n")`, section),
		strings.Join(rows, "\n"))
}

func (p *tab) wantCount(selector string, n int) {
	p.t.Helper()
	p.want(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).length`, selector), fmt.Sprint(n))
}

func (p *tab) wantFocus(text string) {
	p.t.Helper()
	p.want(`document.activeElement.textContent`, text)
}

func (p *tab) press(keys string) { p.do(chromedp.KeyEvent(keys)) }

// choose waits for the link or button with this text, and uses it by the keyboard.
func (p *tab) choose(text string) {
	p.t.Helper()
	p.want(fmt.Sprintf(`([...document.querySelectorAll("a, button")].find(e => e.checkVisibility() && e.textContent === %q)?.focus(),
		document.activeElement.textContent)`, text), text)
	p.press(kb.Enter)
}

// fill replaces what a field holds.
func (p *tab) fill(selector, keys string) {
	p.t.Helper()
	p.wantCount(selector, 1)
	p.run(fmt.Sprintf(`const field = document.querySelector(%q); field.focus(); field.select()`, selector))
	p.press(keys)
}

// wantDownload uses a section's button, and waits for the file. It catches the file on its way to the disk.
func (p *tab) wantDownload(section, expression, want string) {
	p.t.Helper()
	p.run(fmt.Sprintf(`window.file = ""; HTMLAnchorElement.prototype.click = () => {};
		URL.createObjectURL = (blob) => blob.text().then((text) => { file = text });
		document.querySelector("%s .download").click()`, section))
	p.want(expression, want)
}

// look shows the page in a colour scheme and at a width, where it must fit with all its amounts whole.
func (p *tab) look(name, scheme string, width int64) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	testkit.Must(p.t, err)
	p.do(chromedp.EmulateViewport(width, 720))
	p.want(`document.documentElement.scrollWidth <= innerWidth`, "true")
	p.want(`[...document.querySelectorAll(".amount")].filter(e => e.checkVisibility()).filter(e => {
		const box = e.getBoundingClientRect(), room = e.closest(".table, .card").getBoundingClientRect();
		return box.height > 2 * parseFloat(getComputedStyle(e).fontSize) || box.left < room.left || box.right > room.right;
	}).map(e => e.textContent)`, "") // no amount is broken or out of view
	p.want(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128 ? "dark" : "light"`, scheme)
	if dir := os.Getenv(screenshotsVariable); dir != "" {
		picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		testkit.Must(p.t, err)
		testkit.Must(p.t, os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o600))
	}
}
