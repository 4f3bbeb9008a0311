package lua

import "testing"

func TestAnEndedPhaseRemembersWhetherItWentLive(t *testing.T) {
	for from, want := range map[phase]phase{
		phaseSetup: phaseCancelled, phaseWaiting: phaseCancelled, phaseLive: phaseStopped,
		phaseCancelled: phaseCancelled, phaseStopped: phaseStopped,
	} {
		p := from
		p.end()
		p.advance(phaseLive) // which must not revive it
		if p != want || !p.ended() || p.wentLive() != from.wentLive() {
			t.Errorf("phase %d ends as %d, want %d", from, p, want)
		}
	}
}
