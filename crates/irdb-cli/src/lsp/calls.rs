//! The call hierarchy. Any mention of a function counts as a call.

use irdb::{FunctionId, NameKind, Reach, Span};
use lsp_types::{
    CallHierarchyIncomingCall, CallHierarchyIncomingCallsParams, CallHierarchyItem,
    CallHierarchyOutgoingCall, CallHierarchyOutgoingCallsParams, CallHierarchyPrepareParams, Range,
    Uri,
};

use super::context::{Answer, Context};

struct Call {
    span: Span,
    /// The caller or the callee, whichever was not asked about.
    other: FunctionId,
}

/// All the calls from or to one function.
struct Group {
    item: CallHierarchyItem,
    ranges: Vec<Range>,
}

impl Context {
    /// The function that is named under the cursor, or else the one around it.
    pub fn prepare_calls(
        &self,
        params: CallHierarchyPrepareParams,
    ) -> Answer<Vec<CallHierarchyItem>> {
        let place = params.text_document_position_params;
        let (converter, mut position) = self.at(&place)?;
        if let Some(name) = self.snapshot.name_at(converter.file, position)?
            && name.kind == NameKind::Function
            && let Some(definition) = self.snapshot.definition(converter.file, position)?
        {
            position = definition.start;
        }
        let Some(function) = self.snapshot.function_at(converter.file, position)? else {
            return Ok(None);
        };
        Ok(Some(vec![self.item(&place.text_document.uri, function)?]))
    }

    pub fn callers(
        &self,
        params: CallHierarchyIncomingCallsParams,
    ) -> Answer<Vec<CallHierarchyIncomingCall>> {
        let converter = self.converter(&params.item.uri)?;
        let name = converter.position(params.item.selection_range.start)?;
        let mut calls = Vec::new();
        for mention in self.snapshot.references(converter.file, name, Reach::File)? {
            if !mention.is_definition
                && let Some(caller) =
                    self.snapshot.function_at(converter.file, mention.span.start)?
            {
                calls.push(Call { span: mention.span, other: caller });
            }
        }
        let mut callers = Vec::new();
        for group in self.grouped(&params.item.uri, calls)? {
            callers.push(CallHierarchyIncomingCall { from: group.item, from_ranges: group.ranges });
        }
        Ok(Some(callers))
    }

    pub fn callees(
        &self,
        params: CallHierarchyOutgoingCallsParams,
    ) -> Answer<Vec<CallHierarchyOutgoingCall>> {
        let converter = self.converter(&params.item.uri)?;
        let name = converter.position(params.item.selection_range.start)?;
        let Some(function) = self.snapshot.function_at(converter.file, name)? else {
            return Ok(None);
        };
        let mut calls = Vec::new();
        for (span, callee) in self.snapshot.callees(function)? {
            calls.push(Call { span, other: callee });
        }
        let mut callees = Vec::new();
        for group in self.grouped(&params.item.uri, calls)? {
            callees.push(CallHierarchyOutgoingCall { to: group.item, from_ranges: group.ranges });
        }
        Ok(Some(callees))
    }

    /// One group for each function, in the order of their first calls.
    fn grouped(&self, uri: &Uri, mut calls: Vec<Call>) -> irdb::Result<Vec<Group>> {
        let converter = self.converter(uri)?;
        calls.sort_by_key(|call| (call.other, call.span));
        let mut runs: Vec<_> = calls.chunk_by(|a, b| a.other == b.other).collect();
        runs.sort_by_key(|run| run[0].span);
        let mut groups = Vec::new();
        for run in runs {
            let mut ranges = Vec::new();
            for call in run {
                ranges.push(converter.range(call.span)?);
            }
            groups.push(Group { item: self.item(uri, run[0].other)?, ranges });
        }
        Ok(groups)
    }
}
