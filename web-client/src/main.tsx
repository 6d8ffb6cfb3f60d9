// Starts the page.
import { render } from "preact";
import "./styles/index.css";

const root = document.getElementById("app");
if (root) render(<h1>Berth</h1>, root);
