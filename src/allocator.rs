//! The global allocator: mimalloc, behind a stack of recently freed blocks for each thread and small size.
//!
//! mimalloc goes through all of a page's free blocks before it hands a freed one out again, so most of its blocks have left
//! the processor's cache. Most of ours live for microseconds, and the one that was freed last is still there.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr;

use mimalloc::MiMalloc;

/// Small blocks are aligned to this, and their sizes are rounded up to it.
const GRAIN: usize = 16;
const CLASSES: usize = 64;
/// The bytes that one stack may hold. They are not given back when a thread ends.
const ROOM: usize = 16 << 10;

pub struct Allocator;

/// Free blocks of one size. Each starts with the address of the next.
struct Stack {
    top: Cell<*mut u8>,
    bytes: Cell<usize>,
}

thread_local! {
    // Without a destructor, so that using it never allocates and works until the thread is gone.
    static STACKS: [Stack; CLASSES] =
        const { [const { Stack { top: Cell::new(ptr::null_mut()), bytes: Cell::new(0) } }; CLASSES] };
}

/// The position of the stack for a layout, if that is a small one.
#[inline(always)]
fn class_of(layout: Layout) -> Option<usize> {
    Some(layout.size().wrapping_sub(1) / GRAIN).filter(|&class| class < CLASSES && layout.align() <= GRAIN)
}

/// What mimalloc is told of every block in a class.
#[inline(always)]
fn layout_of(class: usize) -> Layout {
    // SAFETY: `GRAIN` is a power of two, and classes are few.
    unsafe { Layout::from_size_align_unchecked((class + 1) * GRAIN, GRAIN) }
}

// SAFETY: every block comes from mimalloc and goes back with the same layout, which is at least the one that was asked for.
// A block is on at most one stack, and only between its `dealloc` and the next `alloc`. It has room for the link.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(class) = class_of(layout) else { return unsafe { MiMalloc.alloc(layout) } };
        STACKS.with(|stacks| {
            let (stack, layout) = (&stacks[class], layout_of(class));
            let block = stack.top.get();
            if block.is_null() {
                return unsafe { MiMalloc.alloc(layout) };
            }
            stack.top.set(unsafe { block.cast::<*mut u8>().read() });
            stack.bytes.set(stack.bytes.get() - layout.size());
            block
        })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let Some(class) = class_of(layout) else { return unsafe { MiMalloc.dealloc(block, layout) } };
        STACKS.with(|stacks| {
            let (stack, layout) = (&stacks[class], layout_of(class));
            if stack.bytes.get() >= ROOM {
                return unsafe { MiMalloc.dealloc(block, layout) };
            }
            unsafe { block.cast::<*mut u8>().write(stack.top.replace(block)) };
            stack.bytes.set(stack.bytes.get() + layout.size());
        })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc_zeroed(class_of(layout).map_or(layout, layout_of)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the size suits the alignment.
        let wanted = unsafe { Layout::from_size_align_unchecked(size, layout.align()) };
        match (class_of(layout), class_of(wanted)) {
            (None, None) => unsafe { MiMalloc.realloc(block, layout, size) },
            (old, new) if old == new => block,
            _ => unsafe {
                let moved = self.alloc(wanted);
                if !moved.is_null() {
                    ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_bytes_and_its_alignment_through_every_size() {
        for align in [1, GRAIN, 4 * GRAIN] {
            let sizes = || (1..2 * CLASSES * GRAIN).step_by(7);
            let mut layout = Layout::from_size_align(1, align).unwrap();
            // SAFETY: the block is used within its latest layout, and freed with that.
            unsafe {
                let mut block = Allocator.alloc_zeroed(layout);
                let mut byte = 0;
                for size in sizes().chain(sizes().rev()) {
                    block = Allocator.realloc(block, layout, size);
                    assert_eq!(block.addr() % align, 0);
                    assert!(std::slice::from_raw_parts(block, size.min(layout.size())).iter().all(|&own| own == byte));
                    (layout, byte) = (Layout::from_size_align(size, align).unwrap(), size as u8);
                    block.write_bytes(byte, size);
                }
                Allocator.dealloc(block, layout);
            }
        }
    }

    #[test]
    fn blocks_that_another_thread_freed_are_handed_out_once_each() {
        let blocks = |first: usize| (first..first + ROOM).map(Box::new).collect::<Vec<_>>();
        let theirs = std::thread::spawn(move || blocks(0)).join().unwrap();
        drop(theirs);
        assert!(blocks(1).iter().map(|block| **block).eq(1..=ROOM));
    }
}
