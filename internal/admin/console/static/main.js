import { h, render } from "./lib/dom.js";

render(document.getElementById("app") ?? document.body, h("h1", {}, "ActorMQ"));
