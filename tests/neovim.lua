-- Drives `irdb lsp` through Neovim's own client, with the API of Neovim 0.7. After `cargo build`:
--   nvim --headless -n -u NONE -i NONE -c 'luafile tests/neovim.lua'

local TIMEOUT = 60000

local function wait(what, condition)
  assert(vim.wait(TIMEOUT, condition, 10), 'timed out waiting for ' .. what)
end

local function same(found, expected)
  assert(vim.deep_equal(found, expected), vim.inspect(found) .. ' is not ' .. vim.inspect(expected))
end

local function wait_for_diagnostics(expected)
  wait('diagnostics ' .. vim.inspect(expected), function()
    local found = vim.tbl_map(function(it) return (it.lnum + 1) .. ' ' .. it.code end, vim.diagnostic.get(0))
    return vim.deep_equal(found, expected)
  end)
end

local function run()
  local status
  local id = vim.lsp.start_client({
    name = 'irdb',
    cmd = { vim.env.IRDB or 'target/debug/irdb', 'lsp' },
    on_exit = function(code) status = code end,
  })
  local client = vim.lsp.get_client_by_id(assert(id, 'the server did not start'))

  local function open(extension, lines)
    local path = vim.fn.tempname() .. extension
    vim.fn.writefile(lines, path)
    vim.cmd('edit! ' .. vim.fn.fnameescape(path))
    vim.lsp.buf_attach_client(0, id)
  end

  local function ask(method, line, text, extra)
    vim.fn.cursor(line, (assert(vim.fn.getline(line):find(text, 1, true))))
    local params = vim.tbl_extend('force', vim.lsp.util.make_position_params(0, 'utf-16'), extra or {})
    local reply = assert(client.request_sync('textDocument/' .. method, params, TIMEOUT, 0))
    assert(not reply.err, vim.inspect(reply.err))
    return reply.result
  end

  open('.ll', {
    'define i32 @f() {',
    '  %"😀" = alloca i32',
    '  %v = load i32, ptr %"😀"',
    '  ret i32 %v',
    '}',
  })
  wait_for_diagnostics({ '3 uninit-read' })
  vim.fn.append(2, '  store i32 7, ptr %"😀"')
  wait_for_diagnostics({})
  same(ask('definition', 5, '%v')[1].range.start, { line = 3, character = 2 })
  assert(ask('hover', 4, 'load').contents.value:find('Memory'))

  vim.lsp.util.apply_workspace_edit(ask('rename', 2, '%', { newName = 'slot' }), 'utf-16')
  same(vim.fn.getline(2, 4), { '  %slot = alloca i32', '  store i32 7, ptr %slot', '  %v = load i32, ptr %slot' })

  local at = { line = 1, character = 2 }
  local action = ask('codeAction', 2, '%', { range = { start = at, ['end'] = at }, context = { diagnostics = {} } })[1]
  action = action.edit and action or client.request_sync('codeAction/resolve', action, TIMEOUT, 0).result
  vim.lsp.util.apply_workspace_edit(action.edit, 'utf-16')
  same(vim.fn.getline(1, 3), { 'define i32 @f() {', '  ret i32 7', '}' })
  vim.fn.setline(2, '  ret i32 %gone')
  wait_for_diagnostics({ '2 undefined-value' })

  open('.sil', { 'sil @f : $@convention(thin) () -> () {', 'bb0:', '  return %0 : $()', '}' })
  wait_for_diagnostics({ '3 undefined-value' })
  vim.fn.append(2, '  %0 = tuple ()')
  wait_for_diagnostics({})

  client.stop()
  wait('the server to exit', function() return status ~= nil end)
  same(status, 0)
end

vim.o.hidden = true
local passed, failure = xpcall(run, debug.traceback)
io.stderr:write(passed and 'neovim: ok\n' or failure .. '\n')
vim.cmd(passed and 'qall!' or 'cquit')
