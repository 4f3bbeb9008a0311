package runtime

import "sync"

// maxNotes bounds the notes that wait, which a failure in each of many processes could otherwise pile up.
const maxNotes = 4096

// notes carries wake-ups, warnings and explanations from any goroutine to the one that takes the events.
type notes struct {
	ready             chan struct{}
	onWarn, onExplain func(string)

	mu      sync.Mutex
	waiting []note
}

type note struct {
	to   func(string)
	text string
}

func newNotes(config Config) *notes {
	return &notes{ready: make(chan struct{}, 1), onWarn: config.Warn, onExplain: config.Explain}
}

func (n *notes) wake() {
	select {
	case n.ready <- struct{}{}:
	default:
	}
}

func (n *notes) warn(text string)    { n.add(n.onWarn, text) }
func (n *notes) explain(text string) { n.add(n.onExplain, text) }

func (n *notes) add(to func(string), text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if to != nil && len(n.waiting) < maxNotes {
		n.waiting = append(n.waiting, note{to, text})
		n.wake()
	}
}

// tell gives the waiting notes to the callbacks. Only the trace's own goroutine calls it.
func (n *notes) tell() {
	n.mu.Lock()
	waiting := n.waiting
	n.waiting = nil
	n.mu.Unlock()
	for _, note := range waiting {
		note.to(note.text)
	}
}
