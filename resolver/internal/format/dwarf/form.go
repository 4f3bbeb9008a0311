package dwarf

import "probescript/resolver/internal/format/wire"

// form is the encoding of an attribute's value (DWARF 5, section 7.5.6).
type form uint16

const (
	formAddr          form = 0x01
	formBlock2        form = 0x03
	formBlock4        form = 0x04
	formData2         form = 0x05
	formData4         form = 0x06
	formData8         form = 0x07
	formString        form = 0x08
	formBlock         form = 0x09
	formBlock1        form = 0x0a
	formData1         form = 0x0b
	formFlag          form = 0x0c
	formSdata         form = 0x0d
	formStrp          form = 0x0e
	formUdata         form = 0x0f
	formRefAddr       form = 0x10
	formRef1          form = 0x11
	formRef2          form = 0x12
	formRef4          form = 0x13
	formRef8          form = 0x14
	formRefUdata      form = 0x15
	formIndirect      form = 0x16
	formSecOffset     form = 0x17
	formExprloc       form = 0x18
	formFlagPresent   form = 0x19
	formStrx          form = 0x1a
	formAddrx         form = 0x1b
	formRefSup4       form = 0x1c
	formStrpSup       form = 0x1d
	formData16        form = 0x1e
	formLineStrp      form = 0x1f
	formRefSig8       form = 0x20
	formImplicitConst form = 0x21
	formLoclistx      form = 0x22
	formRnglistx      form = 0x23
	formRefSup8       form = 0x24
	formStrx1         form = 0x25
	formStrx2         form = 0x26
	formStrx3         form = 0x27
	formStrx4         form = 0x28
	formAddrx1        form = 0x29
	formAddrx2        form = 0x2a
	formAddrx3        form = 0x2b
	formAddrx4        form = 0x2c
	formGNUAddrIndex  form = 0x1f01
	formGNUStrIndex   form = 0x1f02
	formGNURefAlt     form = 0x1f20
	formGNUStrpAlt    form = 0x1f21
)

// varies is the size of a form whose values differ in length, or that is unknown.
const varies = -1

func (f form) size(e Encoding) int {
	switch f {
	case formFlagPresent, formImplicitConst:
		return 0
	case formData1, formFlag, formRef1, formStrx1, formAddrx1:
		return 1
	case formData2, formRef2, formStrx2, formAddrx2:
		return 2
	case formStrx3, formAddrx3:
		return 3
	case formData4, formRef4, formRefSup4, formStrx4, formAddrx4:
		return 4
	case formData8, formRef8, formRefSup8, formRefSig8:
		return 8
	case formData16:
		return 16
	case formAddr:
		return e.AddressSize
	case formRefAddr:
		return e.ReferenceSize()
	case formStrp, formSecOffset, formStrpSup, formLineStrp, formGNURefAlt, formGNUStrpAlt:
		return e.OffsetSize
	}
	return varies
}

// isLEB128 reports whether f is one number of that encoding.
func (f form) isLEB128() bool {
	switch f {
	case formSdata, formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		return true
	}
	return false
}

// leavesUnit reports whether f is a reference by an offset in some .debug_info.
func (f form) leavesUnit() bool {
	return f == formRefAddr || f == formGNURefAlt || f == formRefSup4 || f == formRefSup8
}

// ReferenceSize is the size of a reference to another unit, as in DW_OP_implicit_pointer.
func (e Encoding) ReferenceSize() int {
	if e.Version == 2 {
		return e.AddressSize
	}
	return e.OffsetSize
}

// read decodes a value. It returns the form too, which DW_FORM_indirect puts in the data.
func (f form) read(c *wire.Cursor, e Encoding) (actual form, number uint64, data []byte) {
	if f == formIndirect {
		f = form(c.ULEB())
	}
	switch f {
	case formExprloc, formBlock:
		data = c.Bytes(c.ULEB())
	case formBlock1:
		data = c.Bytes(c.Uint(1))
	case formBlock2:
		data = c.Bytes(c.Uint(2))
	case formBlock4:
		data = c.Bytes(c.Uint(4))
	case formData16:
		data = c.Bytes(16)
	case formString:
		data = c.CString()
	case formSdata:
		number = uint64(c.SLEB())
	case formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		number = c.ULEB()
	case formFlagPresent:
		number = 1
	default:
		if size := f.size(e); size != varies {
			number = c.Uint(size)
		} else {
			c.Failf("form %#x is unknown", uint16(f))
		}
	}
	return f, number, data
}
