-- Types a line, waits for the suggestion to be drawn, takes it with Tab, and saves.
local seen = { messages = {} }
vim.lsp.handlers["window/showMessage"] = function(_, params)
  table.insert(seen.messages, params.message)
end

-- A failed request is not repeated, so fail with what mc said instead of waiting.
vim.defer_fn(function()
  io.stderr:write("No suggestion. " .. vim.json.encode(seen))
  vim.cmd("cquit!")
end, 60000)

local function ghost_text()
  local namespace = vim.api.nvim_get_namespaces()["nvim.lsp.inline_completion"]
  local mark = namespace and vim.api.nvim_buf_get_extmarks(0, namespace, 0, -1, { details = true })[1]
  return mark and mark[4].virt_text[1][1]
end

-- Keys are handled only while Neovim's own loop runs, so this cannot use `vim.wait`.
local function when(condition, act)
  if condition() then
    act()
  else
    vim.defer_fn(function() when(condition, act) end, 50)
  end
end

when(function() return vim.lsp.get_clients({ bufnr = 0 })[1] end, function()
  vim.api.nvim_input("Gofee = late_")
  when(ghost_text, function()
    seen.shown = ghost_text()
    vim.api.nvim_input("<Tab>")
    when(function() return vim.api.nvim_get_current_line() ~= "fee = late_" end, function()
      io.stdout:write(vim.json.encode(seen))
      vim.api.nvim_input("<Esc>:wq<CR>")
    end)
  end)
end)
