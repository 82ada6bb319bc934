-- A small ACP client that serves Neovim's real buffers. Run as: nvim -l editor.lua FILE COMMAND...
local file = vim.fn.fnamemodify(arg[1], ":p")
local seen = { updates = {}, asked = {} }
local results, last_id, job, unfinished = {}, 0, nil, ""

local function send(message)
  vim.fn.chansend(job, vim.json.encode(vim.tbl_extend("force", message, { jsonrpc = "2.0" })) .. "\n")
end

local function buffer_text(path)
  local buffer = vim.fn.bufadd(path)
  vim.fn.bufload(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "\n")
end

local function handle(message)
  if message.method == "session/update" then
    table.insert(seen.updates, message.params.update)
  elseif message.method == "fs/read_text_file" then
    send({ id = message.id, result = { content = buffer_text(message.params.path) } })
  elseif message.method == "session/request_permission" then
    table.insert(seen.asked, message.params.toolCall.title)
    send({ id = message.id, result = { outcome = { outcome = "selected", optionId = message.params.options[1].optionId } } })
  else
    results[message.id] = message
  end
end

job = vim.fn.jobstart(vim.list_slice(arg, 2), {
  on_stdout = function(_, lines)
    lines[1] = unfinished .. lines[1]
    unfinished = table.remove(lines)
    for _, line in ipairs(lines) do
      handle(vim.json.decode(line))
    end
  end,
})

local function request(method, params)
  last_id = last_id + 1
  send({ id = last_id, method = method, params = params })
  assert(vim.wait(120000, function() return results[last_id] ~= nil end), method .. " got no answer")
  return assert(results[last_id].result, vim.inspect(results[last_id].error))
end

request("initialize", { protocolVersion = 1, clientCapabilities = { fs = { readTextFile = true } } })
local session = request("session/new", { cwd = vim.fn.getcwd(), mcpServers = {} }).sessionId
local function prompt(text)
  return request("session/prompt", { sessionId = session, prompt = { { type = "text", text = text } } }).stopReason
end

vim.cmd.edit(vim.fn.fnameescape(file))
vim.cmd("normal! Gounsaved = 2")
request("session/set_mode", { sessionId = session, modeId = "plan" })
seen.planned = prompt("plan it")
vim.cmd("silent write")
request("session/set_mode", { sessionId = session, modeId = "ask" })
seen.done = prompt("do it")
vim.cmd("silent edit")
seen.buffer = buffer_text(file)

vim.fn.chanclose(job, "stdin")
seen.status = vim.fn.jobwait({ job }, 30000)[1]
io.stdout:write(vim.json.encode(seen))
