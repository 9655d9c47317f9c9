package slab

import (
	"slices"
	"unsafe"
)

// A short value lies in a cell of the smallest size class that fits it and its length. The few longer ones are allocated by themselves.
const (
	classStep  = 8
	classes    = 32 // 0 is that of the long values
	shortBytes = (classes-1)*classStep - 1
)

// Value is the number of a value in Bytes: its cell, and its size class. 0 is the empty value.
type Value uint32

func (v Value) class() int   { return int(v % classes) }
func (v Value) cell() uint32 { return uint32(v / classes) }

func classOf(length int) int {
	if length > shortBytes {
		return 0
	}
	return length/classStep + 1
}

// Bytes stores byte strings. The zero value is empty.
type Bytes struct {
	short []cells // by class
	long  Rows[[]byte]
}

// Get returns a value. The caller must not change it, nor use it after that value has been Set.
func (b *Bytes) Get(v Value) []byte {
	switch {
	case v == 0:
		return nil
	case v.class() == 0:
		return *b.long.At(v.cell())
	}
	cell := b.short[v.class()].at(v.cell())
	return cell[1 : 1+int(cell[0]) : 1+int(cell[0])]
}

// Set replaces a value with a copy of data. An empty one frees it.
func (b *Bytes) Set(v *Value, data []byte) {
	class := classOf(len(data))
	if len(data) == 0 || class == 0 || class != v.class() {
		b.free(*v)
		*v = 0
	}
	switch {
	case len(data) == 0:
	case class == 0:
		*v = Value(b.long.Add(slices.Clone(data)) * classes)
	default:
		for len(b.short) <= class {
			b.short = append(b.short, cells{size: uint32(len(b.short) * classStep)})
		}
		if *v == 0 {
			*v = Value(b.short[class].add()*classes) + Value(class)
		}
		cell := b.short[class].at(v.cell())
		cell[0] = byte(copy(cell[1:], data))
	}
}

func (b *Bytes) free(v Value) {
	if class := v.class(); class != 0 {
		b.short[class].free = append(b.short[class].free, v.cell())
	} else if v != 0 {
		b.long.Remove(v.cell())
	}
}

// cells are the places of one size class.
type cells struct {
	size, count uint32
	blocks      [][]byte
	free        []uint32
}

func (c *cells) at(i uint32) []byte { return c.blocks[i/blockItems][i%blockItems*c.size:][:c.size] }

func (c *cells) add() (i uint32) {
	if last := len(c.free) - 1; last >= 0 {
		i, c.free = c.free[last], c.free[:last]
		return i
	}
	if c.count == 1<<32/classes {
		panic("slab: a size class is full")
	}
	if c.count%blockItems == 0 {
		c.blocks = append(c.blocks, make([]byte, 0, min(c.count, blockItems)*c.size))
	}
	last := &c.blocks[len(c.blocks)-1]
	*last = append(*last, make([]byte, c.size)...)
	c.count++
	return c.count - 1
}

// Lend returns a part of a value as text, without copying it. Like the value, it must not be used once that has been Set.
func Lend(part []byte) string { return unsafe.String(unsafe.SliceData(part), len(part)) }
