pub struct Frame {
    pub id: u64,
    pub pixels: [u8; 4096],
}

#[inline(never)]
fn blank(id: u64) -> Frame {
    Frame { id, pixels: [id as u8; 4096] }
}

pub fn boxed(id: u64) -> Box<Frame> {
    Box::new(blank(id))
}

pub fn record(frames: &mut Vec<Frame>, count: u64) {
    for id in 0..count {
        frames.push(blank(id));
    }
}
