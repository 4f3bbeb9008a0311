package plan

import "math"

// ExtendedFloat rounds an 80-bit x87 float, given as its two fields, to a double.
func ExtendedFloat(mantissa uint64, top uint16) float64 {
	const bias, fractionBits, special = 16383, 63, 0x7fff
	magnitude := math.Ldexp(float64(mantissa), int(top&special)-bias-fractionBits)
	if top&special == special && mantissa<<1 != 0 {
		return math.NaN()
	}
	return math.Copysign(magnitude, float64(int16(top)))
}

// quadFloat rounds a binary128 to a double. It has the sign and the exponent of an x87 float. The bits of its fraction
// that such a float has no room for only break ties, so one bit stands for them all.
func quadFloat(low, high uint64) float64 {
	mantissa := 1<<63 | high<<16>>1 | low>>49
	if low<<15 != 0 {
		mantissa |= 1
	}
	return ExtendedFloat(mantissa, uint16(high>>48))
}

// halfFloat widens a binary16.
func halfFloat(bits uint16) float64 {
	const bias, fractionBits, special = 15, 10, 0x1f
	exponent, fraction := int(bits>>fractionBits&special), float64(bits&(1<<fractionBits-1))
	magnitude := math.Ldexp(1<<fractionBits+fraction, exponent-bias-fractionBits)
	switch {
	case exponent == 0:
		magnitude = math.Ldexp(fraction, 1-bias-fractionBits)
	case exponent == special && fraction == 0:
		magnitude = math.Inf(1)
	case exponent == special:
		return math.NaN()
	}
	return math.Copysign(magnitude, float64(int16(bits)))
}
