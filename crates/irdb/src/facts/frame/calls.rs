//! What a graph of stack depths needs of each function, without the names of its chain.

use super::chains;
use super::own::Target;
use crate::error::catch;
use crate::{FunctionId, Result, Snapshot};

pub(crate) struct FrameCalls {
    pub bytes: u64,
    /// The functions of the program that it calls directly.
    pub callees: Vec<FunctionId>,
}

impl Snapshot {
    /// This reads no other function, and so runs well in parallel.
    pub(crate) fn frame_calls(&self, function: FunctionId) -> Result<FrameCalls> {
        let frame = catch(|| chains::own_frame(&self.db, function))?;
        let mut callees = Vec::new();
        for call in &frame.calls {
            if let Target::Named { key, .. } = call.target {
                callees.extend(self.db.world.store.resolve(function.file, key));
            }
        }
        Ok(FrameCalls { bytes: frame.bytes, callees })
    }

    /// As [`super::StackFrame::depth`].
    pub(crate) fn stack_depth(&self, function: FunctionId) -> Result<u64> {
        catch(|| Ok(chains::deepest(&self.db, function, 1)?.links[0].depth))
    }
}
