// A click on a figure, or Enter, shows it at its full size. Another click, or Escape, closes it.
document.addEventListener("DOMContentLoaded", () => {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.className = "enlarged";
  dialog.addEventListener("click", () => dialog.close());
  // The theme's search takes Escape for itself, so the browser would not close the dialog.
  dialog.addEventListener("keydown", (event) => event.key === "Escape" && dialog.close());
  for (const figure of document.querySelectorAll(".bd-article img")) {
    const enlarge = () => {
      dialog.replaceChildren(figure.cloneNode());
      dialog.showModal();
      dialog.firstChild.focus();
    };
    figure.tabIndex = 0;
    figure.addEventListener("click", enlarge);
    figure.addEventListener("keydown", (event) => event.key === "Enter" && enlarge());
  }
});
