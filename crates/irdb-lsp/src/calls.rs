//! The call hierarchy: the program's call graph, over all open documents.

use irdb::{FunctionId, NameKind, Span};
use irdb_driver::failure::unless_broken;
use lsp_types::{
    CallHierarchyIncomingCall, CallHierarchyIncomingCallsParams, CallHierarchyItem,
    CallHierarchyOutgoingCall, CallHierarchyOutgoingCallsParams, CallHierarchyPrepareParams, Range,
    Uri,
};

use super::context::{Answer, Context};
use super::json::List;

impl Context {
    /// The function that is named under the cursor, or else the one around it.
    pub fn prepare_calls(
        &self,
        params: CallHierarchyPrepareParams,
    ) -> Answer<Vec<CallHierarchyItem>> {
        let (converter, position) = self.at(&params.text_document_position_params)?;
        let file = converter.file;
        let around = self.snapshot.function_at(file, position)?;
        let mut function = around;
        if self.snapshot.name_at(file, position)?.is_some_and(|it| it.kind == NameKind::Function)
            && let Some(definition) = self.snapshot.definition(file, position)?
        {
            function = self.snapshot.function_at(file, definition.start)?;
            // This file only declares it, and another may define it.
            if let Some(caller) = around.filter(|_| function.is_none()) {
                let mut calls = self.calls_in(caller)?.into_iter();
                let call = calls.find(|(span, _)| (span.start..=span.end).contains(&position));
                function = call.map(|(_, callee)| callee);
            }
        }
        let Some(function) = function else { return Ok(None) };
        Ok(Some(vec![self.item(self.uri_of(function)?, function)?]))
    }

    pub fn callers(
        &self,
        params: CallHierarchyIncomingCallsParams,
    ) -> irdb::Result<List<CallHierarchyIncomingCall>> {
        let mut incoming = List::new();
        let Some(function) = self.function_of(&params.item)? else { return Ok(incoming) };
        let callers: Vec<_> = self.snapshot.inspect(function, |function| {
            function.possible_callers().into_iter().map(|caller| caller.id()).collect()
        })?;
        for caller in callers {
            let mut calls = self.calls_in(caller)?;
            calls.retain(|&(_, callee)| callee == function);
            incoming.push(&CallHierarchyIncomingCall {
                from: self.item(self.uri_of(caller)?, caller)?,
                from_ranges: self.ranges(caller, &calls)?,
            });
        }
        Ok(incoming)
    }

    /// In the order of their first calls.
    pub fn callees(
        &self,
        params: CallHierarchyOutgoingCallsParams,
    ) -> irdb::Result<List<CallHierarchyOutgoingCall>> {
        let mut outgoing = List::new();
        let Some(function) = self.function_of(&params.item)? else { return Ok(outgoing) };
        let mut calls = self.calls_in(function)?;
        calls.sort_by_key(|&(span, callee)| (callee, span));
        let mut groups: Vec<_> = calls.chunk_by(|one, other| one.1 == other.1).collect();
        groups.sort_by_key(|calls| calls[0]);
        for calls in groups {
            let (_, callee) = calls[0];
            outgoing.push(&CallHierarchyOutgoingCall {
                to: self.item(self.uri_of(callee)?, callee)?,
                from_ranges: self.ranges(function, calls)?,
            });
        }
        Ok(outgoing)
    }

    fn function_of(&self, item: &CallHierarchyItem) -> Answer<FunctionId> {
        let converter = self.converter(&item.uri)?;
        self.snapshot.function_at(converter.file, converter.position(item.selection_range.start)?)
    }

    fn calls_in(&self, function: FunctionId) -> irdb::Result<Vec<(Span, FunctionId)>> {
        Ok(unless_broken(self.snapshot.callees(function))?.unwrap_or_default())
    }

    fn uri_of(&self, function: FunctionId) -> irdb::Result<&Uri> {
        let open = self.files.iter().find(|open| open.file == function.file());
        open.map(|open| &open.uri).ok_or(irdb::Error::Stale)
    }

    fn ranges(&self, caller: FunctionId, calls: &[(Span, FunctionId)]) -> irdb::Result<Vec<Range>> {
        let converter = self.converter(self.uri_of(caller)?)?;
        calls.iter().map(|&(span, _)| converter.range(span)).collect()
    }
}
