"""Wiener processes that several states share."""
import math
import unittest

from harness import CommandTest


def noisy(method, step, states, noise, **model):
    return {"parameters": {"rho": 0.6}, "integrator": {"method": method, "step": step}, "time": {"stop": 1},
            "model": {"type": "equations", "states": states, "noise": noise, **model}}


class SharedNoise(CommandTest):
    def test_the_covariance_is_that_of_the_coefficients(self):
        scenario = noisy("euler_maruyama", 0.5, {"x[i=0..1]": 0}, {"x[i=0..1]": {"common": "1 + i", "own[i]": 1}},
                         define={"product": "x[0]*x[1]", "square": "x[1]^2"})
        found = self.summary(self.save({**scenario, "study": {"replications": 4000}}))["results"]
        # Five standard errors.
        self.assertAlmostEqual(found["final.product.mean"], 2, delta=5 * math.sqrt(14 / 4000))
        self.assertAlmostEqual(found["final.square.mean"], 5, delta=5 * math.sqrt(50 / 4000))

    def strong_order(self, method):
        """Of a rotation and a stretch, which commute. The states u and w are the Wiener processes themselves."""
        noise = {"u": {"a": 1}, "w": {"b": 1}, "x": {"a": "-y", "b": "rho*x"}, "y": {"a": "x", "b": "rho*y"}}
        size = "exp(rho*w + (1 - rho^2)*t/2)"
        errors = []
        for step in [1 / 16, 1 / 256]:
            scenario = noisy(method, step, {"u": 0, "w": 0, "x": 1, "y": 0}, noise,
                             define={"miss": f"hypot(x - {size}*cos(u), y - {size}*sin(u))"})
            found = self.summary(self.save({**scenario, "study": {"replications": 300}}))["results"]
            errors.append(found["final.miss.mean"])
        return math.log(errors[0] / errors[1], 16)

    def test_the_methods_keep_their_orders(self):
        self.assertAlmostEqual(self.strong_order("milstein"), 1, delta=0.12)
        self.assertAlmostEqual(self.strong_order("euler_maruyama"), 0.5, delta=0.12)

    def test_milstein_refuses_noise_that_does_not_commute(self):
        for noise in [{"x": {"a": 1}, "y": {"b": "x"}}, {"x": {"a": "x", "b": 1}, "y": 1}, {"x": 1, "y": {"a": "x"}},
                      {"x": {"a": "x", "b": "if(x > 99, 1, x)"}, "y": 1}]:
            with self.subTest(noise):
                text = self.simrun(self.save(noisy("milstein", 0.1, {"x": 1, "y": 0}, noise)), code=2).stderr
                self.assertIn("would not keep its order", text)


if __name__ == "__main__":
    unittest.main()
