// No form can hold a file again, but the browser still has it and sends it on a reload.
document.getElementById("send-again")?.addEventListener("click", () => location.reload());
